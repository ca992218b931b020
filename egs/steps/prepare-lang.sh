#!/usr/bin/env bash
# Makes the first HMMs, and a lexicon for aligning in which every word of the transcripts can be
# said. Those that LEXICON lacks are reported, and get the phone SPN, which learns to fit anything.
#
# Usage: prepare-lang.sh [options] LEXICON OUT TEXT...
#   OUT                gets lexicon.txt, mono.hmm and missing-words.txt, with their counts
#   --silence-phone P  the phone of pauses (default: SIL)

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

silence_phone=SIL
declare lexicon out
parse_options "silence-phone" "$@"
take_arguments lexicon out
((${#arguments[@]} > 0)) || die "expected a file of transcripts; see --help"

mkdir -p "$out"
begin_log "$out/prepare-lang.log"
# The words of a loop are the lexicon's as the programs read it, with <s> and </s>.
make-grammar --kind=loop "$lexicon" - | awk -F '\t' 'NF > 1 { print $2 }' >"$out/known-words.txt"
read_text "${arguments[@]}" | awk '
  FNR == NR { known[$1]; next }
  { for (i = 2; i <= NF; ++i) if (!($i in known) && $i != "<sil>") ++count[$i] }
  END { for (word in count) print count[word], word }' "$out/known-words.txt" - |
  sort -k 1,1nr -k 2 >"$out/missing-words.txt"
# Spoken words that lack only the lexicon's case, or have punctuation around them.
untidy=$(awk '
  FNR == NR { known[tolower($1)]; next }
  { gsub(/^[[:punct:]]+|[[:punct:]]+$/, "", $2); if (tolower($2) in known) sum += $1 }
  END { print sum + 0 }' "$out/known-words.txt" "$out/missing-words.txt")
rm "$out/known-words.txt"
if variant=$(grep -m 1 -o -E '[^ ]+\([0-9]+\)$' "$out/missing-words.txt"); then
  die "a transcript has $variant, which only a lexicon may; write ${variant%(*}"
fi

{
  awk 1 "$lexicon"
  awk '{ print $2, "SPN" }' "$out/missing-words.txt"
} >"$out/lexicon.txt"
hmm-init --silence-phone="$silence_phone" "$out/lexicon.txt" "$out/mono.hmm"
end_log

[[ -s $out/missing-words.txt ]] || exit 0
missing=$(awk '{ sum += $1 } END { print sum }' "$out/missing-words.txt")
all=$(read_text "${arguments[@]}" | awk '{ sum += NF - 1 } END { print sum }')
report="$missing of the $all spoken words are not in $lexicon, such as"
report+=" $(awk 'NR <= 5 { printf "%s%s", (NR > 1 ? ", " : ""), $2 }' "$out/missing-words.txt")."
report+=" $(realpath "$out")/missing-words.txt lists them."
((untidy == 0)) || report+=" $untidy differ only in case or punctuation: mend the transcripts."
((2 * missing <= all)) || die "$report Do both files use the same case and encoding?"
echo "  $report They count as noise in training, and can't be recognised." >&2
