# shellcheck shell=bash
# Source this to put doppio's programs on PATH: those in $DOPPIO_BIN; or else those of the checkout
# or the installation that holds this file; or else, for a copy of egs, those that PATH has.

find_doppio() {
  local egs own folder
  egs=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
  own=$egs/../build/bin
  [[ $egs != */share/doppio/egs ]] || own=$egs/../../../bin
  for folder in "$own" "$(dirname "$(type -P nnet-train)")"; do
    if [[ -x $folder/nnet-train ]]; then
      echo "$folder"
      return
    fi
  done
  echo "$own"
}

# The path is absolute, so that it survives a change of folder.
DOPPIO_BIN=$(realpath -m "${DOPPIO_BIN:-$(find_doppio)}")
export DOPPIO_BIN
unset -f find_doppio
[[ $PATH == "$DOPPIO_BIN":* ]] || export PATH=$DOPPIO_BIN:$PATH

# Tables are sorted by bytes, and numbers have decimal points.
export LC_ALL=C
