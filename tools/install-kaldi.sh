#!/usr/bin/env bash
# Gets the Kaldi that the tests compare with. Where it can't be had, says so and succeeds.
#
# Usage: tools/install-kaldi.sh DIR       (nothing is done if DIR/bin or $KALDI_BIN has Kaldi)
set -euo pipefail

readonly package=kaldi=5.5.1172

has_kaldi() {
  [[ -x $1/nnet-train-frmshuff ]]
}

give_up() {
  echo "$1, so the comparisons with Kaldi will be skipped."
  echo "To run them, set KALDI_BIN to a folder with Kaldi's programs."
  exit 0
}

if (($# != 1)); then
  echo "usage: $0 DIR" >&2
  exit 1
fi
dir=$(realpath -m "$1")

if [[ -n ${KALDI_BIN:-} ]]; then
  if has_kaldi "$KALDI_BIN"; then exit 0; fi
  echo "KALDI_BIN=$KALDI_BIN has no Kaldi. Unset it, or the comparisons will be skipped."
fi
if has_kaldi "$dir/bin"; then exit 0; fi

installer=$(type -P micromamba || type -P mamba || type -P conda) ||
  give_up "None of micromamba, mamba and conda is on PATH"

# Half an installation would pass for a whole one next time. A folder that was there is not ours.
[[ -e $dir ]] || trap 'rm -rf "$dir"' EXIT
echo "Installing conda-forge's $package into $dir"
"$installer" create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge \
  "$package" </dev/null >/dev/null || give_up "${installer##*/} could not install $package"
trap - EXIT
