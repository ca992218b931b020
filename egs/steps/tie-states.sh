#!/usr/bin/env bash
# Aligns data directories with a model, grows trees on the first, and gives all the new pdfs.
#
# Usage: tie-states.sh [options] MODEL LEXICON FEATURES OUT [align-words option...]
#   FEATURES  has the data directories train, dev and test
#   OUT       gets final.hmm, final.counts, and for each set SET.ali and SET/words.ctm
#   --pdfs N  the most, or auto for a number that suits the phones and the hours (default: auto)

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

pdfs=auto
declare model lexicon features out
parse_options "pdfs" "$@"
take_arguments model lexicon features out

claim_output "$out" final.{hmm,counts} {train,dev,test}.ali -- "$model"/final.* "$lexicon"
begin_log "$out/tie-states.log"
for set in train dev test; do
  "$steps/align.sh" "$model" "$lexicon" "$features/$set" "$out/$set" "${arguments[@]}"
done

splice-feats --left-context=2 --right-context=2 "$(normalised_feats "$features/train")" ark:- |
  hmm-tie --num-pdfs="$pdfs" "$model/final.hmm" ark:- "ark:$out/train/ali" "$out/final.hmm"
for set in train dev test; do
  ali-retie "$model/final.hmm" "$out/final.hmm" "ark:$out/$set/ali" "ark,t:$out/$set.ali"
  rm "$out/$set/ali"
done
ali-to-counts "$out/final.hmm" "ark:$out/train.ali" "$out/final.counts"
commit_output
