#!/usr/bin/env bash
# Trains a network on the features of two data directories and their alignments.
#
# Usage: train-nnet.sh [options] LAYERS TRAIN TRAIN_ALI DEV DEV_ALI OUT [nnet-train option...]
#   LAYERS       what follows the input, for nnet-initialize: '3*sigmoid:256,softmax:153'
#   OUT          gets final.feature_transform, final.nnet, train.log and profile.jsonl
#   --context N  the network sees N frames on either side (default: 5)
#   --delay N    and sees them N frames early, which lets an LSTM look ahead (default: 0)
#   --seed N     for the first weights and the order of the data (default: 777)

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

context=5
delay=0
seed=777
declare layers train train_ali dev dev_ali out
parse_options "context delay seed" "$@"
take_arguments layers train train_ali dev dev_ali out

mkdir -p "$out"
begin_log "$out/prepare.log"

# The trainer shuffles frames only within its buffer, which a sorted list fills with few speakers.
shuffle_lines "$seed" <"$train/feats.scp" >"$out/train.scp"
train_feats=$(normalised_feats "$train" "$out/train.scp")
dev_feats=$(normalised_feats "$dev")

width=$(make_transform "$train_feats" $((delay - context)) $((delay + context)) \
  "$out/final.feature_transform")
nnet-initialize --seed="$seed" "net:$width,$layers" "$out/init.nnet"

end_log
nnet-train --feature-transform="$out/final.feature_transform" --seed="$seed" \
  --cv-features="$dev_feats" --cv-targets="ark:$dev_ali" \
  --profile-json="$out/profile.jsonl" --log-file="$out/train.log" "${arguments[@]}" \
  "$train_feats" "ark:$train_ali" "$out/init.nnet" "$out/final.nnet"
