#!/usr/bin/env bash
# Stages six runs that are each slow for a known reason, and prints the verdict on each.
#
# Usage: egs/profiling/verdicts.sh [options]
#   --use-gpu X   auto, yes or no
#   --frames N    for the large network; the others get more (default: 8192, and a GPU needs more)
#   --work DIR    where the logs and profiles go (default: egs/profiling/work)
here=$(dirname "$(realpath "$0")")
# shellcheck source=../steps/common.sh
source "$here/../steps/common.sh"
use_gpu=auto frames=8192 work=$here/work
parse_options "use-gpu frames work" "$@"
no_more_arguments
[[ $frames =~ ^[1-9][0-9]*$ ]] || die "--frames needs a positive number, not '$frames'"
mkdir -p "$work"
cd "$work"

# make_data NAME FRAMES LENGTH...: utterances of noise with these lengths in turn, and their labels.
make_data() {
  awk -v name="$1" -v frames="$2" -v lengths="${*:3}" -f "$here/local/make-noise.awk" |
    copy-feats ark:- "ark:$1.feats" 2>data.log
}

# stage NAME NETWORK FEATURES LABELS FLAG...
stage() {
  echo "== $1"
  begin_log "$1.log"
  nnet-initialize "$2" - | nnet-train --use-gpu="$use_gpu" --learn-rate=1e-6 \
    --profile-json="$1.jsonl" "${@:5}" "$3" "ark:$4" - /dev/null
  end_log
  nnet-report "$1.jsonl" | sed -n '/^total /,${ /^total \|^\* \|^Times are /!p; }'
}

make_data few "$frames" 512
make_data many $((16 * frames)) 512
make_data uneven $((2 * frames)) 1000 20 20 20
small='net:40,2*sigmoid:256,softmax:10'
large='net:40,4*sigmoid:2048,softmax:2000'

stage slow-pipe "$small" 'ark:sleep 2; cat many.feats |' many.ali
stage tiny-unfused net:40,sigmoid:50,sigmoid:25,softmax:10 ark:many.feats many.ali \
  --fuse=false --minibatch-size=16
stage batch-32 "$large" ark:few.feats few.ali --minibatch-size=32
stage batch-8192 "$large" ark:few.feats few.ali --minibatch-size=8192
stage padding net:40,lstm:256,softmax:10 ark:uneven.feats uneven.ali --batch-size=500 --num-streams=8

nnet-initialize "$large" rival.nnet 2>rival.log
nnet-train --use-gpu="$use_gpu" --learn-rate=1e-6 --max-iters=1000000 \
  ark:many.feats ark:many.ali rival.nnet /dev/null 2>>rival.log &
rival=$!
# The subshell has a trap of its own, so that this one stays.
trap 'kill "$rival"' EXIT
sleep 2
(stage second-process "$small" ark:many.feats many.ali)
