#!/usr/bin/env bash
# Finds the share of frames for which a network's best output is the alignment's target.
#
# Usage: score-frames.sh MODEL DATA ALI OUT [nnet-forward option...]
#   MODEL is a folder from train-nnet.sh. The file OUT gets the result, and OUT.log the messages.

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

declare model data ali out
parse_options "" "$@"
take_arguments model data ali out

require_apart "$out" "$ali" "$model"/{final.*,forward.conf} "$data"/{*.scp,*.ark,utt2spk,text}
mkdir -p "$(dirname "$out")"
begin_log "$out.log"
result=$(run_model "$model" "${arguments[@]}" "$(model_feats "$model" "$data")" ark:- |
  compute-frame-accuracy ark:- "ark:$ali")
echo "$result" >"$out"
