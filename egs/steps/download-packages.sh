#!/usr/bin/env bash
# Unpacks Debian packages without installing them, so without root or what they depend on.
#
# Usage: download-packages.sh [options] OUT PACKAGE...
#   PACKAGE           a name, or a regular expression between ^ and $
#   --instead OPTION  the recipe's option for a copy that the user has, to suggest on failure

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

# Only root can renew the system's lists of packages, but anyone can keep lists of their own.
download_with_own_lists() {
  local apt=(apt-get -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt")
  mkdir -p apt/lists/partial
  "${apt[@]}" update && "${apt[@]}" download "$@"
}

instead=
declare out
parse_options "instead" "$@"
take_arguments out
packages=("${arguments[@]}")
((${#packages[@]} > 0)) || die "expected a package; see --help"

advice="unpack Debian's ${packages[*]} yourself${instead:+, and give the folder with $instead}"
command -v apt-get >/dev/null || die "there is no apt-get; $advice"

mkdir -p "$out"
begin_log "$(realpath "$out")/download.log"
cd "$out" || exit
apt-get download "${packages[@]}" || download_with_own_lists "${packages[@]}" >&2 ||
  die "the download failed; $advice"
for archive in *.deb; do dpkg-deb -x "$archive" .; done
rm -rf ./*.deb apt
