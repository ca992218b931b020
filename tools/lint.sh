#!/usr/bin/env bash
# Checks every source file; any warning is a failure. `make lint` supplies the arguments.
#
# Usage: tools/lint.sh BUILD COMPILER-FLAG...
#   CUDA_ROOT          the CUDA toolkit; without it clang-tidy leaves out src/cumatrix/cuda
#   DOPPIO_LINT_FILES  the files to check, relative to the root of the tree (default: all)
set -euo pipefail

readonly llvm_version=22

die() {
  echo "lint: error: $*" >&2
  exit 2
}

# Prints the version suffix of the LLVM tools: ours, or else that of the newest installed.
llvm_suffix() {
  if command -v "clang-tidy-$llvm_version" >/dev/null; then
    echo "-$llvm_version"
  else
    compgen -c clang-tidy- | grep -oE -- '-[0-9]+$' | sort -V | tail -n 1 || true
  fi
}

list_files() {
  if [[ -n ${DOPPIO_LINT_FILES:-} ]]; then
    xargs realpath --canonicalize-existing --relative-to=. <<<"$DOPPIO_LINT_FILES"
  else
    find .ci bin docs egs src tests tools -path 'egs/*/work' -prune -o -type f -print | LC_ALL=C sort
  fi
}

# check NAME PATTERN COMMAND...: runs the command on the files that match, and notes a failure.
check() {
  local name=$1 pattern=$2 chosen
  shift 2
  mapfile -t chosen < <(grep -E "$pattern" <<<"$files")
  ((${#chosen[@]} > 0)) || return 0
  echo "lint: $name, ${#chosen[@]} files"
  "$@" "${chosen[@]}" || failed+=("$name")
}

(($# >= 1)) || die "usage: $0 BUILD COMPILER-FLAG..."
cache=$1/lint
shift

suffix=$(llvm_suffix)
for tool in {clang-format,clang-tidy,clang++}"$suffix" shellcheck flake8 mypy python3; do
  command -v "$tool" >/dev/null || die "$tool is missing; try tools/install-packages.sh lint"
done

files=$(list_files)
failed=()
cxx='\.(cc|cu|h|cuh)$'
check clang-format "$cxx" "clang-format$suffix" --dry-run --Werror
check includes "$cxx" python3 -B tools/lint/includes.py
check shellcheck '\.(ba)?sh$|^\.ci/run$' shellcheck --external-sources --source-path=SCRIPTDIR
check flake8 '\.py$' flake8 --config=tools/lint/python.cfg
check mypy '\.py$' mypy --config-file=tools/lint/python.cfg --cache-dir="$cache/mypy"
check clang-tidy "$cxx" python3 -B tools/lint/tidy.py --cache="$cache" --suffix="$suffix" \
  --cuda-root="${CUDA_ROOT:-}" "${@/#/--flag=}"

if ((${#failed[@]} > 0)); then
  echo "lint: failed: ${failed[*]}"
  exit 1
fi
echo "lint: clean"
