#!/usr/bin/env bash
# Makes a copy of a recogniser with other words or another language model. Nothing is trained.
#
# Usage: egs/steps/change-words.sh [options] RECOGNISER OUT
#   --add FILE      lines of a word and its phones, to add to the lexicon and the language model
#   --lexicon FILE  in place of the recogniser's; its new words are added to the language model
#   --lm ARPA       in place of the recogniser's; it may be gzipped
#
# A recogniser of version 1 has neither a lexicon nor a language model, and so needs both.

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

words_of() { awk '{ print $1 }' "$@" | sort -u; }

add=
lexicon=
lm=
declare recogniser out
parse_options "add lexicon lm" "$@"
take_arguments recogniser out
no_more_arguments
[[ -n $add$lexicon$lm ]] || die "give --add, --lexicon or --lm; see --help"
require_recogniser "$recogniser"
[[ $(recogniser_fact "$recogniser" version) != 1 || (-n $lexicon && -n $lm) ]] ||
  die "$recogniser is of version 1, so give --lexicon and --lm; its work folder has data/lexicon.txt and data/lm.arpa"
require_own_folder "$out" change-words.log
(($(printf '%s\n' "$@" | grep -cE '^--add(=|$)') < 2)) || die "--add takes one file; join them with cat"
for file in ${add:+"$add"} ${lexicon:+"$lexicon"} ${lm:+"$lm"}; do
  [[ -f $file ]] || die "$file is missing, or is no regular file"
done
for file in ${add:+"$add"} ${lexicon:+"$lexicon"}; do check_phones "$recogniser" "$file"; done

scratch=$(mktemp -d)
remove_scratch() { rm -rf "$scratch"; }
at_exit remove_scratch
claim_output "$out" "${recogniser_entries[@]}" -- "$recogniser/graph.fst" "$add" "$lexicon" "$lm"
begin_log "$out/change-words.log"
for entry in "${recogniser_entries[@]}"; do
  for file in "$recogniser"/$entry; do [[ ! -e $file || $entry == version ]] || cp -r "$file" "$out"; done
done
touch "$out"/{confidence.conf,graph.conf,add-words.txt}
[[ -e $out/final.conf ]] || printf '%s\n' --normalisation=speaker --scores=posteriors >"$out/final.conf"

copy-lexicon "${lexicon:-$recogniser/lexicon.txt}" "$scratch/lexicon"
cp "$out/add-words.txt" "$scratch/wanted"
[[ ! -e $out/lexicon.txt ]] || comm -13 <(words_of "$out/lexicon.txt") <(words_of "$scratch/lexicon") >>"$scratch/wanted"
[[ -z $add ]] || copy-lexicon "$add" - | tee -a "$scratch/wanted" >>"$scratch/lexicon"
comm -12 <(words_of "$scratch/wanted") <(words_of "$scratch/lexicon") >"$scratch/words"

lm=${lm:-$recogniser/lm.arpa.gz} added_words=()
[[ ! -s $scratch/words ]] || added_words=(--add-words="$out/add-words.txt")
mapfile -t graph_options <"$out/graph.conf"
keep_grammar "$out" "$scratch/lexicon" "$lm" "$scratch/words" "${graph_options[@]}"
make-graph --config="$out/graph.conf" "${added_words[@]}" "$out/final.hmm" "$out/lexicon.txt" "$lm" "$out/graph.fst"
mark_recogniser "$out"
commit_output
end_log
echo "Made $out, whose lexicon has $(words_of "$out/lexicon.txt" | wc -l) words" >&2
