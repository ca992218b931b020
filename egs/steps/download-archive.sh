#!/usr/bin/env bash
# Downloads a .tar.gz and unpacks it.
#
# Usage: download-archive.sh URL OUT

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

declare url out
parse_options "" "$@"
take_arguments url out
no_more_arguments

advice="get and unpack $url yourself, and give the folder with --corpus"
command -v curl >/dev/null || die "there is no curl; $advice"
mkdir -p "$out"
curl --fail --location --silent --show-error "$url" | tar -xzf - -C "$out" ||
  die "the download failed; $advice"
