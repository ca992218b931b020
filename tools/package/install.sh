#!/usr/bin/env bash
# Replaces the doppio in $DESTDIR$PREFIX with the staged one, or without one, removes it.
#
# Usage: PREFIX=... [DESTDIR=...] tools/package/install.sh [STAGED]
set -euo pipefail
umask 022

readonly list=share/doppio/installed.txt

die() {
  echo "install: error: $*" >&2
  exit 1
}

# Not every shell expands a tilde in `make PREFIX=~/x`.
with_home() {
  if [[ $1 == \~ || $1 == \~/* ]]; then echo "$HOME${1#\~}"; else echo "$1"; fi
}

remove_installed() {
  local file
  while IFS= read -r file; do rm -f -- "$to/$file"; done <"$to/$list"
  rm "$to/$list"
  find "$to"/{lib,include,share,share/doc}/doppio -depth -type d -empty -delete 2>/dev/null || true
}

prefix=$(with_home "${PREFIX:?}")
[[ -z ${DESTDIR:-} || $prefix == /* ]] || die "with DESTDIR, PREFIX must be absolute, but is $prefix"
to=$(realpath -ms -- "$(with_home "${DESTDIR:-}")$prefix")

if (($# == 0)); then
  [[ -e $to/$list ]] || die "no doppio was installed in $to; give the PREFIX that make install had"
  remove_installed
  echo "Removed doppio from $to"
  exit
fi

{ mkdir -p "$to/${list%/*}" && [[ -w $to/${list%/*} ]]; } ||
  die "can't write to $to; use sudo, or another PREFIX"
[[ ! -e $to/$list ]] || remove_installed
# The list comes first, so that an installation that breaks off can be removed too.
mkdir -p "$to/${list%/*}"
find "$1" ! -type d -printf '%P\n' | LC_ALL=C sort >"$to/$list"
while IFS= read -r file; do
  mkdir -p "$to/${file%/*}"
  cp -P --remove-destination "$1/$file" "$to/$file"
done <"$to/$list"
echo "Installed doppio in $to"
