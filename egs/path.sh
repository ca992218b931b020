# shellcheck shell=bash
# Source this to put doppio's programs on PATH: those in $DOPPIO_BIN, or else in build/bin.

# The path is absolute, so that it survives a change of folder.
DOPPIO_BIN=$(realpath -m "${DOPPIO_BIN:-$(dirname "${BASH_SOURCE[0]}")/../build/bin}")
export DOPPIO_BIN
[[ $PATH == "$DOPPIO_BIN":* ]] || export PATH=$DOPPIO_BIN:$PATH

# Tables are sorted by bytes, and numbers have decimal points.
export LC_ALL=C
