#!/usr/bin/env bash
# Finds the prose in some text, and splits it into train, dev and test.
#
# Usage: prepare-text.sh OUT TEXT...
#   TEXT  a file, or a folder whose *.txt and *.pod files are read
#   OUT   gets the three sets, with a word on each line and a full stop where a sentence ends

# shellcheck source=../../steps/common.sh
source "$(dirname "$0")/../../steps/common.sh"

declare out
parse_options "" "$@"
take_arguments out
((${#arguments[@]} > 0)) || die "expected a file or a folder of text; see --help"

files=()
for text in "${arguments[@]}"; do
  text=$(realpath -e "$text")
  if [[ -d $text ]]; then
    mapfile -d '' -O "${#files[@]}" files < <(
      find "$text" -type f \( -name '*.txt' -o -name '*.pod' \) -print0 | sort -z)
  else
    files+=("$text")
  fi
done
((${#files[@]} > 0)) || die "there is no *.txt or *.pod file in ${arguments[*]}"

mkdir -p "$out"
awk -f "$(dirname "$0")/extract-prose.awk" "${files[@]}" >"$out/all"
words=$(wc -l <"$out/all")
((words >= 10000)) || die "found $words words of prose in ${arguments[*]}, but 10000 are needed"

# Neighbouring sentences share their subject, so the sets take turns in 100 long stretches.
folder=$out awk -v words="$words" '{
  digit = int((NR - 1) * 100 / words) % 10
  print >(ENVIRON["folder"] "/" (digit == 0 ? "test" : digit == 5 ? "dev" : "train"))
}' "$out/all"
rm "$out/all"
