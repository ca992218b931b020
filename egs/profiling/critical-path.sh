#!/usr/bin/env bash
# Is the critical path right? Doubles the time of one op after another, and times the step.
#
# Usage: egs/profiling/critical-path.sh [options] [NETWORK...]
# A network is dnn or blstm; the default is both. For an op that is wholly on the critical path,
# the step should grow by the op's share of that, within a fifth.
#   --use-gpu X   auto, yes or no
#   --frames N    the unit of data, of which each run gets a multiple (default: 8192)
#   --ops N       how many ops to double, the most critical first (default: 4)
#   --work DIR    where the logs and profiles go (default: egs/profiling/work)
here=$(dirname "$(realpath "$0")")
# shellcheck source=local/common.sh
source "$here/local/common.sh"
use_gpu=auto frames=8192 ops=4 work=$here/work
parse_options "use-gpu frames ops work" "$@"
((${#arguments[@]} > 0)) || arguments=(dnn blstm)
for network in "${arguments[@]}"; do
  [[ $network =~ ^(dnn|blstm)$ ]] || die "a network is dnn or blstm, not '$network'"
done
[[ $frames =~ ^[1-9][0-9]*$ ]] || die "--frames needs a positive number, not '$frames'"
[[ $ops =~ ^[1-9][0-9]*$ ]] || die "--ops needs a positive number, not '$ops'"
use_gpu=${DOPPIO_USE_GPU:-$use_gpu}
[[ $use_gpu =~ ^(auto|yes|no)$ ]] || die "--use-gpu needs auto, yes or no, not '$use_gpu'"
unset DOPPIO_USE_GPU DOPPIO_DOUBLE_OP
mkdir -p "$work"
cd "$work"

if [[ $use_gpu == yes ]] || { [[ $use_gpu == auto ]] && cuda-gpu-available 2>/dev/null; }; then
  device=--use-gpu=yes
  declare -A model=([dnn]='net:40,6*sigmoid:2048,softmax:9000'
    [blstm]='net:40,2*blstm:512/256,softmax:2000')
  declare -A copies=([dnn]=16 [blstm]=40)
else
  device=--use-gpu=no
  declare -A model=([dnn]='net:40,3*sigmoid:512,softmax:500' [blstm]='net:40,blstm:64,softmax:100')
  declare -A copies=([dnn]=2 [blstm]=4)
fi
declare -A batch=([dnn]=--minibatch-size=256 [blstm]=--num-streams=40)

# train NETWORK NAME: leaves the last profile in NAME.json. The first iteration measures the op
# that is to be doubled, and the second records the step again.
train() {
  begin_log "$2.log"
  nnet-train "$device" "${batch[$1]}" --learn-rate=1e-6 --max-iters=3 --profile-json="$2.jsonl" \
    "scp:$1.scp" "ark:$1.ali" "$1.nnet" /dev/null
  end_log
  tail -n 1 "$2.jsonl" >"$2.json"
}

# rows NAME: the critical seconds, the seconds and the name of each op in a profile.
rows() {
  sed 's/.*"ops":\[//; s/"layers".*//; s/},{/\n/g' "$1.json" |
    sed -En 's/.*"name":"([^("]+)".*"seconds":([^,]+),.*"critical_s":([^,}]+).*/\3 \2 \1/p'
}

wall() { sed -E 's/.*"wall_s":([^,]+),.*/\1/' "$1.json"; }

stage() {
  echo "== $1: ${model[$1]}"
  make_data "$1" "$frames" "${copies[$1]}" 256
  nnet-initialize "${model[$1]}" "$1.nnet" 2>models.log
  train "$1" "$1-plain"
  printf '%-44s %6s %8s %8s %8s\n' op share critical 'op grew' 'step grew'
  local chosen critical seconds op
  chosen=$(rows "$1-plain" | sort -gr | sed -n "1,${ops}p")
  while read -r critical seconds op; do
    DOPPIO_DOUBLE_OP=$op train "$1" "$1-doubled"
    rows "$1-doubled" | awk -v op="$op" -v critical="$critical" -v seconds="$seconds" \
      -v before="$(wall "$1-plain")" -v after="$(wall "$1-doubled")" \
      -f "$locals/judge-doubling.awk"
  done <<<"$chosen"
  rm "$1.nnet"
}

for network in "${arguments[@]}"; do attempt stage "$network"; done
((failures == 0)) || die "$failures of the runs failed"
