#!/usr/bin/env bash
# Reproduces each answer in docs/how-to/read-a-profile.md. Every script beside this one also runs alone.
#
# Usage: egs/profiling/run.sh [QUESTION...]
# A question is a script's name, as in `run.sh gpu-util verdicts`; the default is all of them.
here=$(dirname "$(realpath "$0")")
# shellcheck source=local/common.sh
source "$here/local/common.sh"
arguments=()
parse_options "" "$@"
questions=(batch-or-steps few-cells small-network share-of-peak two-streams gpu-util verdicts
  critical-path another-process)
for question in "${arguments[@]}"; do
  [[ " ${questions[*]} " == *" $question "* ]] || die "'$question' is none of: ${questions[*]}"
done
((${#arguments[@]} == 0)) || questions=("${arguments[@]}")

for question in "${questions[@]}"; do
  echo
  "$here/$question.sh" --help | sed -n 1p
  attempt "$here/$question.sh"
done
((failures == 0)) || die "$failures of the scripts failed"
