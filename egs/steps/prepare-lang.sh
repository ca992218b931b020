#!/usr/bin/env bash
# Makes the first HMMs, and a lexicon for aligning in which every word of the transcripts can be
# said. Those that LEXICON lacks are reported, and get the phone SPN, which learns to fit anything.
#
# Usage: prepare-lang.sh [options] LEXICON OUT TEXT...
#   OUT                gets lexicon.txt, mono.hmm and missing-words.txt, with their counts
#   --silence-phone P  the phone of pauses (default: SIL)
#   --lm ARPA          also check this language model; OUT/missing-in-lm.txt lists what it lacks
#   --large-lm ARPA    also check this one, which is for rescoring
#   --add-words FILE   the words that make-graph will add to it

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

silence_phone=SIL
lm=
large_lm=
add_words=
declare lexicon out
parse_options "silence-phone lm large-lm add-words" "$@"
take_arguments lexicon out
((${#arguments[@]} > 0)) || die "expected a file of transcripts; see --help"
[[ -n $lm || -z $add_words ]] || die "--add-words needs --lm"

claim_output "$out" lexicon.txt mono.hmm missing-{words,in-lm}.txt -- \
  "$lexicon" "${arguments[@]}" ${lm:+"$lm"} ${add_words:+"$add_words"}
begin_log "$out/prepare-lang.log"
texts=("${arguments[@]/#/ark:}") lists=$(realpath "$out")
check-words "$lexicon" "${texts[@]}" "$lists/missing-words.txt"
[[ -z $lm ]] ||
  check-words --lm="$lm" --add-words="$add_words" "$lexicon" "${texts[@]}" "$lists/missing-in-lm.txt"
# It is enough that this one can be read and has most of the words.
[[ -z $large_lm ]] || check-words --lm="$large_lm" "$lexicon" "${texts[@]}" /dev/null 2>&1 | sed '/^WARNING/d' >&2
copy-lexicon --add-noise-words="$out/missing-words.txt" "$lexicon" "$out/lexicon.txt"
hmm-init --silence-phone="$silence_phone" "$out/lexicon.txt" "$out/mono.hmm"
commit_output
