#!/usr/bin/env bash
# Gets Vosk's library, which the tests load exported models with, from its makers' npm package.
# Where it can't be had, says so and succeeds.
#
# Usage: tools/install-vosk.sh BUILD
# Nothing is done if BUILD/vosk/lib has libvosk.so already, or else $VOSK_LIB.
set -euo pipefail

give_up() {
  echo "$1, so the tests with Vosk will be skipped."
  echo "To run them, set VOSK_LIB to a folder with libvosk.so."
  exit 0
}

lib=${1:?usage: $0 BUILD}/vosk/lib
[[ ! -e ${VOSK_LIB:-$lib}/libvosk.so ]] || exit 0
[[ -z ${VOSK_LIB:-} ]] || give_up "$VOSK_LIB has no libvosk.so"
[[ $(uname -m) == x86_64 ]] || give_up "Vosk's package has no library for $(uname -m)"
type -P npm >/dev/null || give_up "npm is not on PATH"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
echo "Installing the library of npm's vosk 0.3.39 into $lib"
(cd "$scratch" && npm pack --silent vosk@0.3.39 >/dev/null) || give_up "npm could not get vosk"
tar -xf "$scratch"/vosk-*.tgz -C "$scratch" package/lib/linux-x86_64/libvosk.so
mkdir -p "$lib"
mv "$scratch/package/lib/linux-x86_64/libvosk.so" "$lib"
