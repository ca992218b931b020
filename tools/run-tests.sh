#!/usr/bin/env bash
# Runs the tests that are built, shows the failures, and ends with the counts.
#
# Usage: tools/run-tests.sh BUILD         (GTEST_FILTER chooses among the tests)
set -euo pipefail
shopt -s nullglob

# Reads a test program's output. Prints what its failed tests wrote and then its counts, which also
# go to the file $COUNTS. A program that ends badly for any other reason counts as one more failure.
summarise() {
  awk -v program="$1" -v status="$2" '
    function ends(verdict) { return test != "" && index($0, verdict " " test) }
    /^\[ RUN      \] / && test == "" { test = $4; text = "" }
    { text = text $0 "\n" }
    ends("[       OK ]") { ++passed; test = text = "" }
    ends("[  SKIPPED ]") { ++skipped; test = text = "" }
    ends("[  FAILED  ]") { ++failed; printf "%s", text; test = text = "" }
    /^\[==========\] .* ran\./ { finished = 1 }
    END {
      if (!finished || status != (failed > 0)) {
        ++failed
        printf "%s%s ended with status %d%s\n", text, program, status,
               test == "" ? "" : " in " test "; its later tests did not run"
      }
      printf "%-16s %4d ok, %d failed, %d skipped\n", program, passed, failed, skipped
      printf "%d %d %d\n", passed, failed, skipped >ENVIRON["COUNTS"]
    }'
}

# run_program SCRATCH PROGRAM
run_program() {
  local name=${2##*/} status=0
  { "$2" --gtest_color=no --gtest_brief=0 </dev/null || status=$?; } &>"$1/$name.log"
  COUNTS=$1/$name.counts summarise "$name" "$status" <"$1/$name.log" >"$1/$name.report"
  flock "$1" cat "$1/$name.report" # one report at a time
}

if (($# != 1)); then
  echo "usage: $0 BUILD" >&2
  exit 1
fi
build=$(realpath -m "$1")
cd "$(dirname "$0")/.."

programs=("$build"/tests/*-test)
if ((${#programs[@]} == 0)); then
  echo "No tests are built in $build; run make tests."
  echo "0 passed, 1 failed, 0 skipped"
  exit 1
fi

# Tests that time a GPU need it to themselves.
jobs=1
nvidia-smi -L &>/dev/null || jobs=2

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export -f summarise run_program
printf '%s\0' "${programs[@]}" |
  xargs -0 -n 1 -P "$jobs" bash -ec 'run_program "$@"' bash "$scratch"

awk '
  { passed += $1; failed += $2; skipped += $3 }
  END {
    if (passed + failed + skipped == 0) { print "No test matches GTEST_FILTER."; failed = 1 }
    printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
    exit (failed > 0)
  }' "$scratch"/*.counts
