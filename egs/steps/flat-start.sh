#!/usr/bin/env bash
# Trains a small network from transcripts alone. Its first targets give long quiet stretches to silence,
# and share the other frames evenly among the states. After each pass it aligns them anew.
#
# Usage: flat-start.sh [options] LANG DATA OUT [option of both align-evenly and align-words...]
#   LANG        from prepare-lang.sh
#   OUT         becomes a model for align.sh
#   --passes N  (default: 12)
#   --frames N  the most that it learns from (default: 150000)
#   --seed N    for the first weights and the order of the data (default: 777)

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

passes=12
frames=150000
seed=777
declare lang data out
parse_options "passes frames seed" "$@"
take_arguments lang data out

claim_output "$out" final.{hmm,feature_transform,nnet,counts} train.scp -- \
  "$lang/mono.hmm" "$data/feats.scp"
begin_log "$out/flat-start.log"
cp "$lang/mono.hmm" "$out/final.hmm"
sample_utterances "$data" "$frames" "$seed" >"$out/train.scp"
feats=$(normalised_feats "$data" "$out/train.scp")

# A network that sees far ahead and behind could learn labels that are all early, or all late.
width=$(make_transform "$feats" -2 2 "$out/final.feature_transform")
nnet-initialize --seed="$seed" "net:$width,2*relu:128,softmax:$(hmm-to-dim "$out/final.hmm")" \
  "$out/final.nnet"
# Without optional silence, the transcripts say where the pauses are.
pauses=(--features="scp:$out/train.scp")
[[ " ${arguments[*]} " != *" --optional-silence=false "* ]] || pauses=()
feat-to-len "scp:$out/train.scp" ark:- |
  align-evenly "${pauses[@]}" "${arguments[@]}" "$out/final.hmm" "$lang/lexicon.txt" "ark:$data/text" ark:- \
    "ark,t:$out/ali"

for ((pass = 1; pass <= passes; ++pass)); do
  ((pass % 4 != 1)) || echo "  pass $pass of $passes" >&3
  ((pass == 1)) ||
    "$steps/align.sh" --list "$out/train.scp" "$out" "$lang/lexicon.txt" "$data" "$out" "${arguments[@]}"
  # This network is too small to wait for a GPU to start.
  nnet-train --use-gpu=no --seed="$seed" --learn-rate=0.0007 --randomizer-size="$frames" \
    --profile=off --feature-transform="$out/final.feature_transform" \
    "$feats" "ark:$out/ali" "$out/final.nnet" "$out/final.nnet"
  estimate_priors "$out" "$feats"
done
commit_output
