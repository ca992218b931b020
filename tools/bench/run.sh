#!/usr/bin/env bash
# Times the reference workloads beside PyTorch; --help lists the options.
#
# Usage: tools/bench/run.sh BIN_DIR [options] [WORKLOAD...]
#   PYTHON  the interpreter, such as that of an environment with PyTorch (default: python3)
exec "${PYTHON:-python3}" -B "$(dirname "$0")/compare.py" "$@"
