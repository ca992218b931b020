#!/usr/bin/env bash
# Times the second iteration of nnet-train on generated features, for each number of ranks.
#
# Usage: tools/bench/ranks.sh [options] WORK LAYERS [nnet-train option...]
#   LAYERS          what follows 440 inputs, as in '4*sigmoid:512,softmax:2000'
#   --ranks 'N...'  0 is a process without a launcher (default: 0 1 2 4 8)
#   --seconds N     of speech for each rank (default: 400)

# shellcheck source=../../egs/steps/common.sh
source "$(dirname "$0")/../../egs/steps/common.sh"
# shellcheck source=noise.sh
source "$(dirname "$0")/noise.sh"

ranks='0 1 2 4 8'
seconds=400
declare work layers
parse_options "ranks seconds" "$@"
take_arguments work layers
mkdir -p "$work"
cd "$work" || exit
begin_log log
nnet-initialize net:40,splice:5 transform.nnet
nnet-initialize "net:440,$layers" init.nnet

printf '%5s %12s %10s %10s\n' ranks frames/s AllReduce waiting
for count in $ranks; do
  launcher=()
  ((count == 0)) || read -ra launcher <<<"${DOPPIO_MPIRUN:-mpirun --bind-to none} -n $count"
  write_noise $(((count > 0 ? count : 1) * seconds / 4))
  "${launcher[@]}" "$DOPPIO_BIN/nnet-train" --feature-transform=transform.nnet --learn-rate=1e-6 \
    --max-iters=2 --profile-json=json "${arguments[@]}" scp:feats.scp ark:ali init.nnet /dev/null
  python3 -c 'import json, sys
run = json.loads(open("json").readlines()[-1])
shares = [sum(op["seconds"] for op in run["ops"] if op["name"] == name) / run["wall_s"] * 100
          for name in ("AllReduce", "(waiting for other ranks)")]
print("%5s %12.0f %9.1f%% %9.1f%%" % (sys.argv[1], run["frames"] / run["wall_s"], *shares))' "$count"
done
