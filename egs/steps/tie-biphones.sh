#!/usr/bin/env bash
# Aligns two data directories with a model, grows trees of left biphones for LF-MMI's HMMs on the
# first, and makes the targets for LF-MMI and for cross-entropy.
#
# Usage: tie-biphones.sh [options] MODEL LEXICON FEATURES OUT [align-words option...]
#   FEATURES           has the data directories train and dev
#   OUT                gets final.hmm, final.counts, den.fst, and for each set SET.num, SET.ali and
#                      SET/words.ctm
#   --pdfs N           the most, or auto for a number that suits the phones and the hours (default: auto)
#   --silence-phone P  the phone of pauses (default: SIL)

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

pdfs=auto
silence_phone=SIL
declare model lexicon features out
parse_options "pdfs silence-phone" "$@"
take_arguments model lexicon features out

claim_output "$out" {untied,final}.hmm final.counts den.fst {train,dev}.{num,ali} -- "$model"/final.* "$lexicon"
begin_log "$out/tie-biphones.log"
hmm-init --lfmmi --silence-phone="$silence_phone" "$lexicon" "$out/untied.hmm"
for set in train dev; do
  "$steps/align.sh" "$model" "$lexicon" "$features/$set" "$out/$set" --lfmmi-hmms="$out/untied.hmm" "${arguments[@]}"
done

splice-feats --left-context=2 --right-context=2 "$(normalised_feats "$features/train")" ark:- |
  hmm-tie --num-pdfs="$pdfs" "$out/untied.hmm" ark:- "ark:$out/train/ali" "$out/final.hmm"
make-denominator "$out/final.hmm" "ark:$out/train/ali" "$out/den.fst"
for set in train dev; do
  make-numerators "$out/final.hmm" "ark:$out/$set/ali" "ark:$out/$set.num"
  ali-retie "$out/untied.hmm" "$out/final.hmm" "ark:$out/$set/ali" "ark:$out/$set.ali"
  rm "$out/$set/ali"
done
ali-to-counts "$out/final.hmm" "ark:$out/train.ali" "$out/final.counts"
commit_output
