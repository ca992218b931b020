#!/usr/bin/env bash
# Unpacks Debian's package festvox-ru without installing it, so without root or Festival.
#
# Usage: download.sh OUT

# shellcheck source=../../steps/common.sh
source "$(dirname "$0")/../../steps/common.sh"

# Only root can renew the system's lists of packages, but anyone can keep lists of their own.
download_with_own_lists() {
  local apt=(apt-get -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt")
  mkdir -p apt/lists/partial
  "${apt[@]}" update && "${apt[@]}" download festvox-ru
}

declare out
parse_options "" "$@"
take_arguments out
no_more_arguments

advice="unpack Debian's package festvox-ru yourself, and give its folder with --corpus"
command -v apt-get >/dev/null || die "there is no apt-get; $advice"

mkdir -p "$out"
begin_log "$(realpath "$out")/download.log"
cd "$out" || exit
apt-get download festvox-ru || download_with_own_lists >&2 || die "the download failed; $advice"
dpkg-deb -x festvox-ru_*.deb .
rm -rf festvox-ru_*.deb apt
