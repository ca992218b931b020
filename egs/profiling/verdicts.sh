#!/usr/bin/env bash
# Stages six runs that are each slow for a known reason, and prints the verdict on each.
#
# Usage: egs/profiling/verdicts.sh [options]
#   --use-gpu X   auto, yes or no
#   --frames N    the unit of data, of which each run gets a multiple (default: 8192)
#   --work DIR    where the logs and profiles go (default: egs/profiling/work)
here=$(dirname "$(realpath "$0")")
# shellcheck source=local/common.sh
source "$here/local/common.sh"
use_gpu=auto frames=8192 work=$here/work
parse_options "use-gpu frames work" "$@"
no_more_arguments
[[ $frames =~ ^[1-9][0-9]*$ ]] || die "--frames needs a positive number, not '$frames'"
use_gpu=${DOPPIO_USE_GPU:-$use_gpu}
[[ $use_gpu =~ ^(auto|yes|no)$ ]] || die "--use-gpu needs auto, yes or no, not '$use_gpu'"
unset DOPPIO_USE_GPU
mkdir -p "$work"
cd "$work"

if [[ $use_gpu == yes ]] || { [[ $use_gpu == auto ]] && cuda-gpu-available 2>/dev/null; }; then
  # A GPU needs more of everything, and its first iteration goes into recording the step.
  trainer=(--use-gpu=yes --gpu-id=0 --max-iters=2) other=(--device=gpu --gpu-id=0)
  large='net:40,6*sigmoid:2048,softmax:9000'
  few=4 many=8 huge=128 uneven=16 beside=large
else
  trainer=(--use-gpu=no) other=(--device=cpu)
  large='net:40,4*sigmoid:2048,softmax:2000'
  few=1 many=16 huge=1 uneven=2 beside=small
fi

# stage NAME CAUSE MODEL DATA FLAG...: the features come through the command in $pipe, if any.
stage() {
  echo "== $1 (on a GPU, the cause should be '$2')"
  begin_log "$1.log"
  nnet-train "${trainer[@]}" --learn-rate=1e-6 --profile-json="$1.jsonl" "${@:5}" \
    "scp:${pipe:+$pipe }$4.scp${pipe:+ |}" "ark:$4.ali" "$3.nnet" /dev/null
  end_log
  tail -n 1 "$1.jsonl" | nnet-report --print-args=false - |
    sed -n '/^Card: /p; /^total /,${ /^total \|^\* \|^Times are /!p; }'
}

trap 'stop_rival; rm -f large.nnet' EXIT
make_data few "$frames" "$few" 512
make_data many "$frames" "$many" 512
make_data huge "$frames" "$huge" 512
make_data uneven "$frames" "$uneven" 1000 20 20 20
{
  nnet-initialize net:40,sigmoid:50,sigmoid:25,softmax:10 tiny.nnet
  nnet-initialize 'net:40,2*sigmoid:256,softmax:10' small.nnet
  nnet-initialize "$large" large.nnet
  nnet-initialize net:40,lstm:256,softmax:10 lstm.nnet
} 2>models.log

pipe='sleep 2; cat' attempt stage slow-pipe input small many --max-iters=1
attempt stage tiny-unfused launches tiny many --fuse=false --minibatch-size=16
attempt stage batch-32 memory large few --minibatch-size=32
attempt stage batch-8192 compute large huge --minibatch-size=8192
attempt stage padding padding lstm uneven --batch-size=500 --num-streams=8
start_rival "${other[@]}"
attempt stage second-process shared "$beside" many
((failures == 0)) || die "$failures of the runs failed"
