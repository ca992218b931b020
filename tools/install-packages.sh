#!/usr/bin/env bash
# Installs the missing packages on Debian and Ubuntu, and lists them on other systems.
#
# Usage: tools/install-packages.sh GROUP...     (docs/internals/building.md lists the groups)
set -euo pipefail

die() {
  echo "install-packages: error: $*" >&2
  exit 1
}

# Prints one field of /etc/os-release, which is made to be read by a shell.
os_field() {
  # shellcheck source=/dev/null
  (source /etc/os-release && echo "${!1:-}") 2>/dev/null || true
}

packages_of() {
  # Debian 12's default LLVM is too old to parse CUDA 13.
  local llvm=
  [[ $(os_field VERSION_CODENAME) != bookworm ]] || llvm=-22
  case $1 in
    build)
      echo g++ pkg-config libopenblas-openmp-dev libfmt-dev libboost-program-options-dev \
        libsndfile1-dev libkissfft-dev libfst-dev nlohmann-json3-dev libxxhash-dev \
        libutf8proc-dev zlib1g-dev
      ;;
    mpi) echo libopenmpi-dev openmpi-bin ;;
    onnx) echo libonnx-dev libprotobuf-dev ;;
    deb) echo dpkg-dev ;;
    demo) echo mawk ;;
    test) echo libgtest-dev libgmock-dev python3 mawk flac ;;
    browser) echo chromium ;;
    players) echo praat ffmpeg ;;
    vosk) echo npm ;;
    lint)
      echo "clang$llvm clang-format$llvm clang-tidy$llvm" \
        shellcheck flake8 mypy python3
      ;;
    fuzz) echo "clang$llvm libclang-rt$llvm-dev" ;;
    *) die "unknown group '$1'; the groups are build, mpi, onnx, deb, demo, test, browser, players, vosk, lint, fuzz" ;;
  esac
}

# Prints the names that installed packages have or provide (pkgconf provides pkg-config).
installed_names() {
  dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Provides}\n' |
    sed -n 's/^installed //p' | tr ',\n' '  '
}

install_with_apt() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install $*"
    apt=(sudo "${apt[@]}")
  fi
  echo "Installing $*"
  # One broken source fails the update, though the others may have all that we need.
  "${apt[@]}" update || echo "install-packages: warning: apt-get update failed" >&2
  "${apt[@]}" install --yes --no-install-recommends "$@" </dev/null >/dev/null ||
    die "could not install these; as root, run: apt-get install $*"
}

(($# > 0)) || die "usage: $0 GROUP..."
wanted=$(for group; do packages_of "$group"; done | tr ' ' '\n' | sort -u)

if [[ "$(os_field ID) $(os_field ID_LIKE)" =~ debian|ubuntu ]]; then
  installed=$(installed_names)
  missing=()
  for package in $wanted; do
    [[ " $installed " == *" $package "* ]] || missing+=("$package")
  done
  ((${#missing[@]} == 0)) || install_with_apt "${missing[@]}"
else
  echo "This is neither Debian nor Ubuntu. If a step fails, install your system's equivalents of:"
  echo "  ${wanted//$'\n'/ }"
fi
