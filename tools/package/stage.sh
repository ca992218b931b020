#!/usr/bin/env bash
# Lays out an installation in a new FOLDER. It holds no path of its own, so it can be moved.
#
# Usage: tools/package/stage.sh FOLDER BUILD FILE...       (each FILE is in BUILD, or a source)
set -euo pipefail
umask 022

prefix=$1 build=$2
shift 2
here=$(dirname "$0")
share=$prefix/share
rm -rf "$prefix"
mkdir -p "$prefix"/{bin,lib/doppio/nnet1} "$share"/{man/man1,bash-completion/completions}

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
  built=${file#"$build"/}
  case $file in
    "$build"/bin/*) install_program "$built" ;;
    "$build"/nnet1/*) ln -s "../../../bin/${file##*/}" "$prefix/lib/doppio/$built" ;;
    "$build"/lib/*.so) install_library "$built" ;;
    "$build"/*) install -D -m 644 "$file" "$prefix/$built" ;;
    egs/*) copy_source "$file" "$share/doppio/$file" ;;
    *) copy_source "$file" "$share/doc/doppio/$file" ;;
  esac
done
copy_source "$here/completion.bash" "$share/doppio/completion.bash"
