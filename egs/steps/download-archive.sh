#!/usr/bin/env bash
# Downloads a .tar.gz and unpacks it into the folder OUT.
#
# Usage: download-archive.sh [options] URL OUT
#   --as-is           the file is no archive; keep it under its own name
#   --instead OPTION  of the recipe, which takes a folder in place of the download (default: --corpus)

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

as_is=false
instead=--corpus
declare url out
parse_options "as-is instead" "$@"
take_arguments url out
no_more_arguments

fetch() { curl --fail --location --silent --show-error "$@" "$url"; }

advice="get and unpack $url yourself, and give the folder with $instead"
command -v curl >/dev/null || die "there is no curl; $advice"
mkdir -p "$out"
if $as_is; then fetch --output "$out/${url##*/}"; else fetch | tar -xzf - -C "$out"; fi ||
  die "the download failed; $advice"
