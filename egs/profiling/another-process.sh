#!/usr/bin/env bash
# What can I do about another process? The latency of nnet-forward beside one that wants the card.
#
# Usage: egs/profiling/another-process.sh [options]
#   --cap N       the other process's percentage of the card in the last case (default: 50)
#   --work DIR    where the logs and traces go (default: egs/profiling/work)
here=$(dirname "$(realpath "$0")")
# shellcheck source=local/common.sh
source "$here/local/common.sh"
cap=50 work=$here/work
parse_options "cap work" "$@"
no_more_arguments
[[ $cap =~ ^[1-9][0-9]?$ ]] || die "--cap needs a number from 1 to 99, not '$cap'"
need_gpu
mkdir -p "$work"
cd "$work"

# latency NAME FLAG...
# Utterances of a second go through one by one, so the time from each result's arrival to the next's
# is a latency. The first few load kernels, and are left out.
latency() {
  begin_log "$1.log"
  timeout 20 nnet-forward --use-gpu=yes --gpu-id=0 --num-streams=1 --trace="$1.json" "${@:2}" \
    served.nnet scp:requests.scp ark:/dev/null
  end_log
  sed -n '/"name":"CopyFromMatD2H"/s/.*"ts":\([0-9.]*\),"dur":\([0-9.]*\).*/\1 \2/p' "$1.json" |
    awk 'NR > 10 { printf "%.1f\n", $1 + $2 - last } { last = $1 + $2 }' | sort -n |
    awk -v name="$1" '{ us[NR] = $1 }
      END { printf "%-20s %10.0f %10.0f\n", name, us[int(0.5 * NR) + 1], us[int(0.99 * NR) + 1] }'
}

# beside NAME [CAP]: both priorities, beside a process that may use CAP percent under MPS.
beside() {
  trap stop_rival EXIT
  CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=${2:-100} start_rival --device=gpu --gpu-id=0
  if [[ $1 == mps* ]]; then
    [[ $(mps get_server_list) == [0-9]* ]] || die "MPS has no server; see $work/mps"
  fi
  (latency "$1")
  (latency "$1+priority" --gpu-priority=high)
  stop_rival
  echo "  the other process: $(tr '\n' ' ' <rival.txt | grep -o '[0-9.]* .FLOP/s' | sed -n 1p)"
}

mps() { timeout 20 nvidia-cuda-mps-control <<<"$1"; }

# The daemon has a folder of its own, so that only this script's processes find it. Its sockets need
# a short path.
under_mps() {
  CUDA_MPS_PIPE_DIRECTORY=$(mktemp -d)
  export CUDA_MPS_PIPE_DIRECTORY CUDA_MPS_LOG_DIRECTORY=$PWD/mps
  mkdir -p mps
  trap 'mps quit || true; rm -rf "$CUDA_MPS_PIPE_DIRECTORY"' EXIT
  nvidia-cuda-mps-control -d >mps/start.log 2>&1 || die "MPS did not start; see $work/mps"
  failures=0
  attempt beside mps
  attempt beside "mps+cap$cap" "$cap"
  ((failures == 0))
}

make_data requests 2000 10 100
nnet-initialize 'net:40,4*sigmoid:1024,softmax:200' served.nnet 2>models.log

printf '%-20s %10s %10s\n' case median,us 99%,us
attempt latency alone
attempt beside turns
if command -v nvidia-cuda-mps-control >/dev/null; then
  attempt under_mps
else
  echo "The cases with MPS are skipped: nvidia-cuda-mps-control is not on PATH."
fi
((failures == 0))
