#!/usr/bin/env bash
# Transcribes the first recording of a data directory, and prints its transcript beside the result.
# `make demo` ends with this.
#
# Usage: tools/transcribe-example.sh BIN RECOGNISER DATA
set -euo pipefail

read -r key audio <"$3/wav.scp"
command=("$1/transcribe-audio" --quiet "$2" "$audio")
words=$("${command[@]}" | paste -sd ' ')

echo
echo "\$ ${command[*]}"
echo "Recognised: $words"
awk -v key="$key" '$1 == key { $1 = "Reference: "; print }' "$3/text"
