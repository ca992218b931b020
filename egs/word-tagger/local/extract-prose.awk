# Prints the words of the paragraphs that are prose, one on each line and in lower case. The only
# punctuation left is a full stop after the last word of each sentence.
#
# Usage: awk -f extract-prose.awk TEXT...
#   Blank lines separate paragraphs. The inline markup of POD and reStructuredText is removed.

function without_markup(text) {
  gsub(/X<[^>]*>/, "", text)                 # POD's index entries
  gsub(/[BCEFILS]<+|:[a-z:]+:`/, "", text)   # what opens a font or a link
  gsub(/[<>`*"]/, "", text)
  return text
}

# Headings, code and tables fail one of these tests.
function is_prose(token, count,    i, plain) {
  if (count < 5 || token[1] !~ /^[A-Z]/ || token[count] !~ /[.?!:]\)?$/) return 0
  for (i = 1; i <= count; i++) plain += (token[i] ~ /^\(?[A-Za-z'-]+[).,;:?!]*$/)
  return plain >= 0.7 * count
}

function ends_sentence(token, next_token) {
  return token ~ /[.?!]\)?$/ && next_token !~ /^[a-z]/ &&
         tolower(token) !~ /^\(?(e\.g|i\.e|cf|vs|mr|mrs|dr)\.$/
}

function end_paragraph(    token, count, i, word, words, is_last) {
  count = split(without_markup(paragraph), token)
  paragraph = ""
  if (!is_prose(token, count)) return
  for (i = 1; i <= count; i++) {
    word = tolower(token[i])
    gsub(/[^a-z0-9']/, "", word)
    if (word != "") words = words (words == "" ? "" : "\n") word
    is_last = i == count || ends_sentence(token[i], token[i + 1])
    if (is_last && words !~ /\.$/) words = words "."
  }
  # Manuals repeat themselves, and a paragraph must not be both trained on and tested.
  if (!seen[words]++) print words
}

{ sub(/\r$/, "") }
FNR == 1 || NF == 0 { end_paragraph() }
{ paragraph = paragraph " " $0 }
END { end_paragraph() }
