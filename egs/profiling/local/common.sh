# shellcheck shell=bash
# What the scripts that train or share a device have in common.

locals=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=../../steps/common.sh
source "$locals/../../steps/common.sh"

# Ends the script, without an error, if there is no GPU.
need_gpu() {
  DOPPIO_USE_GPU='' cuda-gpu-available 2>/dev/null && return
  echo "Skipped: this needs a GPU."
  exit 0
}

# make_data NAME FRAMES COPIES LENGTH...
# Writes NAME.scp and NAME.ali: FRAMES of noise in utterances of these lengths, COPIES times over.
make_data() {
  awk -v name="$1.once" -v frames="$2" -v lengths="${*:4}" -f "$locals/make-noise.awk" |
    copy-feats ark:- "ark,scp:$1.feats,$1.once.scp" 2>data.log
  local kind
  for kind in scp ali; do
    awk -v copies="$3" '{ line[NR] = $0 }
      END { for (c = 0; c < copies; c++) for (i = 1; i <= NR; i++) printf "c%04d%s\n", c, line[i] }
    ' "$1.once.$kind" >"$1.$kind"
  done
}

# start_rival FLAG...
# Starts a process that wants all of a device, and waits until it has begun.
start_rival() {
  : >rival.log
  DOPPIO_USE_GPU='' nnet-bench --seconds=600 "$@" load >rival.txt 2>>rival.log &
  rival=$!
  until grep -q 'The load is on' rival.log; do
    kill -0 "$rival" 2>/dev/null || die "the other process did not start: $(tail -n 1 rival.log)"
    sleep 0.05
  done
}

# It leaves its results in rival.txt.
stop_rival() {
  [[ -n ${rival:-} ]] || return 0
  kill "$rival" 2>/dev/null || true
  wait "$rival" || true
  rival=
}

# attempt COMMAND...
# Runs the command in a subshell that stops at its first error, and counts it in $failures.
failures=0
attempt() {
  set +e
  (
    set -e
    "$@"
  )
  # shellcheck disable=SC2181 # testing the subshell itself would switch its `set -e` off
  (($? == 0)) || failures=$((failures + 1))
  set -e
}
