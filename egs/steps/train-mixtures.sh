#!/usr/bin/env bash
# Trains the Gaussian mixtures with which align-audio places the boundaries of phones.
#
# Usage: train-mixtures.sh MODEL LEXICON DATA OUT [train-mixtures option...]
#   MODEL  from flat-start.sh; its utterances and its last alignments are the start
#   OUT    gets aligner.hmm and aligner.gmm

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

declare model lexicon data out
parse_options "" "$@"
take_arguments model lexicon data out

claim_output "$out" aligner.{hmm,gmm} -- "$model"/{final.hmm,ali} "$lexicon"
begin_log "$out/train-mixtures.log"
cp "$model/final.hmm" "$out/aligner.hmm"
train-mixtures --num-threads="${DOPPIO_JOBS:-0}" "${arguments[@]}" "$out/aligner.hmm" "$lexicon" "ark:$data/text" \
  "$(normalised_feats "$data" "$model/train.scp")" "ark:$model/ali" "$out/aligner.gmm"
commit_output
