#!/usr/bin/env bash
# What does GPU-Util mean? See it beside the speed of tiny products, and of large ones.
# shellcheck source=local/common.sh
source "$(dirname "$(realpath "$0")")/local/common.sh"
parse_options "" "$@"
no_more_arguments
need_gpu

# The driver's readings lag by up to a second, so look at the last row.
for size in 64 4096; do
  attempt nnet-bench --device=gpu --seconds=3 --batch="$size" --hidden="$size" load
done
((failures == 0))
