#!/usr/bin/env bash
# Runs fuzz targets, one on each core. Each keeps its corpus, log and findings beside the fuzzer.
#
# Usage: tools/fuzz/run.sh FUZZER SECONDS [TARGET...]     (default: all targets)
set -euo pipefail

fuzzer=$(realpath "$1")
seconds=$2
shift 2

fuzz() {
  local folder=${fuzzer%/*}/$1
  mkdir -p "$folder"
  cd "$folder"
  # The tokens of models, which random bytes would seldom find.
  grep -aoE '</?[A-Z][A-Za-z0-9]{2,}>' "$fuzzer" | sort -u | sed 's/.*/"&"/' >tokens
  if FUZZ_TARGET=$1 "$fuzzer" -max_total_time="$seconds" -max_len=2000 -timeout=10 -dict=tokens \
    -malloc_limit_mb=256 -close_fd_mask=2 corpus </dev/null &>log; then
    echo "$1: $(tail -n 1 log)"
  else
    echo "$1: FAILED; see $folder/log"
    return 1
  fi
}

export -f fuzz
export fuzzer seconds
# shellcheck disable=SC2016
if (($# > 0)); then printf '%s\n' "$@"; else "$fuzzer"; fi |
  xargs -n 1 -P "$(nproc)" bash -ec 'fuzz "$1"' bash
