#!/usr/bin/env bash
# Prints the absolute path of the folder that has wav/ and lab/: DIR, or the only one below it.
#
# Usage: find-corpus.sh DIR

# shellcheck source=../../steps/common.sh
source "$(dirname "$0")/../../steps/common.sh"

declare dir
parse_options "" "$@"
take_arguments dir
no_more_arguments

[[ -d $dir ]] || die "$dir is not a folder"
dir=$(realpath "$dir")
if [[ -d $dir/wav && -d $dir/lab ]]; then
  echo "$dir"
  exit
fi

found=()
while IFS= read -r folder; do
  [[ ! -d $folder/wav ]] || found+=("$folder")
done < <(find "$dir" -name lab -xtype d -printf '%h\n' | sort)
((${#found[@]} > 0)) || die "no folder in $dir has both wav/ and lab/"
((${#found[@]} == 1)) || die "both ${found[0]} and ${found[1]} have wav/ and lab/; choose one"
echo "${found[0]}"
