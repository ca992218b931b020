#!/usr/bin/env bash
# Trains a small network of tied triphones, whose alignments are better than the flat start's. It
# starts from those of MODEL, and aligns anew after each pass.
#
# Usage: train-aligner.sh [options] MODEL LEXICON DATA OUT [align-words option...]
#   MODEL       from flat-start.sh
#   OUT         becomes a model for align.sh
#   --passes N  (default: 3)
#   --frames N  the most that it learns from (default: 1000000)
#   --seed N    for the first weights and the order of the data (default: 777)

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

passes=3
frames=1000000
seed=777
declare model lexicon data out
parse_options "passes frames seed" "$@"
take_arguments model lexicon data out

claim_output "$out" final.{hmm,feature_transform,nnet,counts} {train,statistics}.scp -- \
  "$model"/final.* "$lexicon" "$data/feats.scp"
begin_log "$out/train-aligner.log"
sample_utterances "$data" "$frames" "$seed" >"$out/train.scp"
feats=$(normalised_feats "$data" "$out/train.scp")
sample_utterances "$data" 100000 "$seed" >"$out/statistics.scp"
few_feats=$(normalised_feats "$data" "$out/statistics.scp")
align_with() { "$steps/align.sh" --list "$out/train.scp" "$1" "$lexicon" "$data" "$out" "${arguments[@]}"; }

align_with "$model"
splice-feats --left-context=2 --right-context=2 "$feats" ark:- |
  hmm-tie "$model/final.hmm" ark:- "ark:$out/ali" "$out/final.hmm"
ali-retie "$model/final.hmm" "$out/final.hmm" "ark:$out/ali" "ark,t:$out/ali"

# A small corpus needs more iterations for enough steps.
iterations=$(awk '{ frames += NF - 1 } END { print (frames > 100000 ? 2 + int(400000 / frames) : 6) }' "$out/ali")
width=$(make_transform "$few_feats" -4 4 "$out/final.feature_transform")
nnet-initialize --seed="$seed" "net:$width,2*relu:256,softmax:$(hmm-to-dim "$out/final.hmm")" \
  "$out/final.nnet"
for ((pass = 1; pass <= passes; ++pass)); do
  ((pass == 1)) || align_with "$out"
  nnet-train --use-gpu=no --seed="$seed" --optimizer=adamw --learn-rate=0.002 --lr-schedule=cosine \
    --max-iters="$iterations" --minibatch-size=512 --randomizer-size="$frames" --cache-size=auto \
    --profile=off --feature-transform="$out/final.feature_transform" \
    "$feats" "ark:$out/ali" "$out/final.nnet" "$out/final.nnet"
  estimate_priors "$out" "$few_feats"
done
commit_output
