# Turns a program's --help into its manual page. The variables are `name` and `version`.
#
# The help is a description, "Usage:" and "Example:" lines with indented continuations, perhaps more
# text, and then lists of options, whose texts go on in lines that are indented further.

# Nothing in the help may be taken for a request of roff's, or become a typographic sign.
function escaped(text,    out, i, c) {
  for (i = 1; i <= length(text); ++i) {
    c = substr(text, i, 1)
    out = out (c in special ? special[c] : c)
  }
  return "\\&" out
}

function trimmed(text) {
  sub(/^ +/, "", text)
  sub(/ +$/, "", text)
  return text
}

function add(line) { body[section] = body[section] line "\n" }

function print_section(title, is_verbatim) {
  if (body[title] != "")
    printf ".SH %s\n%s%s%s", title, is_verbatim ? ".nf\n" : "", body[title], is_verbatim ? ".fi\n" : ""
}

BEGIN {
  special["\\"] = "\\e"; special["-"] = "\\-"; special["'"] = "\\(aq"; special["`"] = "\\(ga"
  special["^"] = "\\(ha"; special["~"] = "\\(ti"
  section = "DESCRIPTION"
  margin = "         "  # as wide as "Example: "
}

/^Options:$/ { section = "OPTIONS"; next }
/^Standard options:$/ { section = "STANDARD OPTIONS"; next }
section ~ /OPTIONS/ {
  if (/^  --/) {
    add(".TP\n.B " escaped($1))
    $0 = substr($0, 3 + length($1))
  }
  if (NF > 0) add(escaped(trimmed($0)))
  next
}

/^Usage:/ { section = "SYNOPSIS" }
/^Example:/ { section = "EXAMPLE" }
/^(Usage:  |   or:  |Example:) / { $0 = margin substr($0, length(margin) + 1) }
/^[^ ]/ && section != "DESCRIPTION" { section = "DESCRIPTION"; add(".PP") }
NF > 0 {
  if (body["SYNOPSIS"] == "" && section == "DESCRIPTION") summary = summary $0 " "
  if (section != "DESCRIPTION" && index($0, margin) == 1) add(escaped(substr($0, length(margin) + 1)))
  else add((/^ / ? ".br\n" : "") escaped(trimmed($0)))
}

END {
  sub(/\. ([A-Z].*)?$/, "", summary)
  printf ".TH %s 1 \"\" \"%s\" \"doppio\"\n.nh\n.ad l\n", toupper(name), version
  printf ".SH NAME\n%s \\- %s\n", name, escaped(summary)
  print_section("SYNOPSIS", 1)
  print_section("DESCRIPTION")
  print_section("OPTIONS")
  print_section("STANDARD OPTIONS")
  print_section("EXAMPLE", 1)
  print ".SH SEE ALSO\nThe manual starts at share/doc/doppio/README.md, below doppio's prefix."
}
