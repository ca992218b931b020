#!/usr/bin/env bash
# Makes the data directories train, dev and test from one that has all utterances.
#
# Usage: split-data.sh CORPUS OUT
#   Dev and test are the utterances in CORPUS's dev.list and test.list. Without a list, a set gets a
#   tenth of the speakers if there are ten or more, and else of the utterances.

# shellcheck source=../../steps/common.sh
source "$(dirname "$0")/../../steps/common.sh"

# Prints the lines of a file of all utterances whose keys are in the file LIST.
# select_lines FILE LIST
select_lines() { awk 'FNR == NR { wanted[$1]; next } $1 in wanted' "$2" "$all/$1"; }

declare corpus out
parse_options "" "$@"
take_arguments corpus out
no_more_arguments

all=$out/all
mkdir -p "$all"
rm -f "$all"/*.list
for file in text utt2spk segments dev.list test.list; do
  [[ ! -e $corpus/$file ]] || read_text "$corpus/$file" >"$all/$file"
done
# The recipe runs in another folder. A command is left as it is.
read_text "$corpus/wav.scp" | CORPUS=$corpus awk '{
  place = $0
  sub(/^[^ \t]+[ \t]*/, "", place)
  print $1, (place ~ /^\/|\|$/ ? "" : ENVIRON["CORPUS"] "/") place
}' >"$all/wav.scp"
[[ -e $all/utt2spk ]] || awk '{ print $1, "speaker" }' "$all/text" >"$all/utt2spk"
"$steps/check-data.sh" "$all"

# A set without a list is drawn from what the other's list leaves.
awk 'FILENAME ~ /list$/ { listed[$1]; next } !($1 in listed)' "$all"/*.list "$all/utt2spk" |
  sort >"$all/unlisted"
field=1
(($(awk '{ print $2 }' "$all/unlisted" | sort -u | wc -l) < 10)) || field=2
turn=0
for set in dev test; do
  ((++turn))
  if [[ -e $all/$set.list ]]; then
    unknown=$(comm -23 <(sort -u "$all/$set.list") <(awk '{ print $1 }' "$all/text" | sort))
    [[ -z $unknown ]] || die "$corpus/$set.list has '${unknown%%$'\n'*}', which is no utterance"
  else
    awk -v field="$field" -v turn="$turn" '
      !($field in number) { number[$field] = count++ }
      number[$field] % 10 == 5 * turn - 1 { print $1 }' "$all/unlisted" >"$all/$set.list"
  fi
  [[ -s $all/$set.list ]] || die "$set would have no utterances"
done
shared=$(comm -12 <(sort "$all/dev.list") <(sort "$all/test.list"))
[[ -z $shared ]] || die "'${shared%%$'\n'*}' would be in dev and in test"
comm -23 <(awk '{ print $1 }' "$all/text" | sort) <(sort "$all"/{dev,test}.list) >"$all/train.list"
[[ -s $all/train.list ]] || die "train would have no utterances"

for set in train dev test; do
  mkdir -p "$out/$set"
  for file in wav.scp text utt2spk segments; do
    [[ ! -e $all/$file ]] || select_lines "$file" "$all/$set.list" >"$out/$set/$file"
  done
  # With segments, the keys of wav.scp are recordings.
  [[ ! -e $all/segments ]] || cp "$all/wav.scp" "$out/$set"
done
