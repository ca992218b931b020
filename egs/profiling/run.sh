#!/usr/bin/env bash
# Reproduces each answer in docs/profiling.md. Every script beside this one also runs alone.
here=$(dirname "$(realpath "$0")")
# shellcheck source=../steps/common.sh
source "$here/../steps/common.sh"
parse_options "" "$@"
no_more_arguments

for question in batch-or-steps few-cells small-network share-of-peak verdicts; do
  echo
  "$here/$question.sh" --help | sed -n 1p
  "$here/$question.sh"
done
