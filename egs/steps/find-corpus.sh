#!/usr/bin/env bash
# Prints the absolute path of the folder that has all the ENTRIES: DIR, or the only one below it.
#
# Usage: find-corpus.sh DIR ENTRY...

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

has_all() {
  local entry
  for entry in "${arguments[@]}"; do [[ -e $1/$entry ]] || return; done
}

declare dir
parse_options "" "$@"
take_arguments dir
((${#arguments[@]} > 0)) || die "expected an entry; see --help"
wanted=$(printf '%s and ' "${arguments[@]}")
wanted=${wanted% and }

[[ -d $dir ]] || die "$dir is not a folder"
dir=$(realpath "$dir")
if has_all "$dir"; then
  echo "$dir"
  exit
fi

found=()
while IFS= read -r folder; do
  if has_all "$folder"; then found+=("$folder"); fi
done < <(find "$dir" -name "${arguments[0]}" -printf '%h\n' | sort)
((${#found[@]} > 0)) || die "no folder in $dir has $wanted"
((${#found[@]} == 1)) || die "both ${found[0]} and ${found[1]} have $wanted; choose one"
echo "${found[0]}"
