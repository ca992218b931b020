#!/usr/bin/env bash
# Gets, from conda-forge, a program that the tests compare with. Where it can't be had, says so and
# succeeds.
#
# Usage: tools/install-oracle.sh kaldi|onnxruntime BUILD
# Nothing is done if BUILD/NAME/bin has it already, or else $KALDI_BIN or $ONNXRUNTIME_BIN.
set -euo pipefail

give_up() {
  echo "$1, so the comparisons with $name will be skipped."
  echo "To run them, set $variable to a folder with $wanted."
  exit 0
}

name=${1:-}
case $#:$name in
  2:kaldi) package=kaldi=5.5.1172 program=nnet-train-frmshuff wanted="Kaldi's programs" ;;
  2:onnxruntime)
    package='onnxruntime=1.24.2=*_cpu' program=python3 wanted="a python3 that has onnxruntime"
    ;;
  *)
    echo "usage: $0 kaldi|onnxruntime BUILD" >&2
    exit 1
    ;;
esac
dir=$(realpath -m "$2/$name")
variable=${name^^}_BIN

if [[ -n ${!variable:-} ]]; then
  [[ ! -x ${!variable}/$program ]] || exit 0
  echo "$variable=${!variable} has no $program. Unset it, or the comparisons will be skipped."
fi
[[ ! -x $dir/bin/$program ]] || exit 0

installer=$(type -P micromamba || type -P mamba || type -P conda) ||
  give_up "None of micromamba, mamba and conda is on PATH"

# Half an installation would pass for a whole one next time. A folder that was there is not ours.
[[ -e $dir ]] || trap 'rm -rf "$dir"' EXIT
echo "Installing conda-forge's $package into $dir"
"$installer" create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge \
  "$package" </dev/null >/dev/null || give_up "${installer##*/} could not install $package"
trap - EXIT
