#!/usr/bin/env bash
# Lays out an installation. It holds no path of its own, so it can be moved. `make install` runs this.
#
# Usage: tools/package/install.sh PREFIX BUILD FILE...      (each FILE is relative to BUILD)
set -euo pipefail
umask 022

prefix=$1 build=$2
shift 2
here=$(dirname "$0")
share=$prefix/share
if ! mkdir -p "$prefix"/{bin,lib/doppio/nnet1} "$share"/{man/man1,bash-completion/completions}; then
  echo "install: error: can't write to $prefix; use sudo, or another PREFIX=..." >&2
  exit 1
fi

install_program() {
  local name=${1##*/}
  install "$build/$1" "$prefix/bin"
  "$build/$1" --help 2>&1 |
    awk -v name="$name" -v version="$("$build/$1" --version)" -f "$here/help-to-man.awk" \
      >"$share/man/man1/$name.1"
  ln -sf ../../doppio/completion.bash "$share/bash-completion/completions/$name"
}

install_library() {
  local versioned
  versioned=$(readlink "$build/$1")
  install -m 644 "$build/lib/$versioned" "$prefix/lib"
  ln -sf "$versioned" "$prefix/$1"
}

# copy_source FILE TO, with the same answer to whether it can be run.
copy_source() {
  local mode=644
  [[ ! -x $1 ]] || mode=755
  install -D -m "$mode" "$1" "$2"
}

for file; do
  case $file in
    bin/*) install_program "$file" ;;
    nnet1/*) ln -sf "../../../bin/${file##*/}" "$prefix/lib/doppio/$file" ;;
    lib/*.so) install_library "$file" ;;
    *) install -D -m 644 "$build/$file" "$prefix/$file" ;;
  esac
done

copy_source "$here/completion.bash" "$share/doppio/completion.bash"
while IFS= read -r file; do
  copy_source "$file" "$share/doppio/$file"
done < <(find egs -path 'egs/*/work' -prune -o -type f -print)
while IFS= read -r file; do
  copy_source "$file" "$share/doc/doppio/$file"
done < <(find README.md docs -type f)
