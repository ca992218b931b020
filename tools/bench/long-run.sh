#!/usr/bin/env bash
# Trains a tiny network on 10 and on 100 hours of generated features, with the targets in each of
# four forms, and prints the seconds and the peak memory.
#
# Usage: tools/bench/long-run.sh WORK        (it needs 700 MB there)

# shellcheck source=../../egs/steps/common.sh
source "$(dirname "$0")/../../egs/steps/common.sh"
# shellcheck source=noise.sh
source "$(dirname "$0")/noise.sh"

declare work
parse_options "" "$@"
take_arguments work
no_more_arguments
mkdir -p "$work"
cd "$work" || exit
begin_log log

nnet-initialize net:40,sigmoid:16,softmax:10 init.nnet

printf '%-6s %-34s %8s %8s\n' hours targets seconds MB
for hours in 10 100; do
  write_noise $((hours * 900))
  tac ali >reversed.ali
  ali-to-post ark:ali ark,scp:post.ark,post.scp 2>/dev/null
  for targets in 'ark:cat ali |' scp:post.scp ark:reversed.ali 'ark:cat reversed.ali |'; do
    rm -rf checkpoints
    nnet-train --use-gpu=no --num-threads=1 --learn-rate=0.0001 --checkpoint-dir=checkpoints \
      --profile-json=json scp:feats.scp "$targets" init.nnet final.nnet
    python3 -c 'import json, sys
run = json.load(open("json"))
print("%-6s %-34s %8.1f %8.1f" % (*sys.argv[1:], run["wall_s"], run["peak_host_bytes"] / 1e6))' "$hours" "$targets"
  done
done
