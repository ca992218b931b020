#!/usr/bin/env bash
# Makes the data directories train, dev and test from a corpus.
#
# Usage: split-data.sh CORPUS OUT
#   CORPUS is one data directory, or has them as its folders train, and perhaps dev and test.
#   A set without a folder is the utterances in dev.list or test.list. Without that too, it gets a
#   tenth of the speakers if there are ten or more, and else of the utterances.

# shellcheck source=../../steps/common.sh
source "$(dirname "$0")/../../steps/common.sh"

# Prints the lines of a file of all utterances whose keys are in the file LIST.
# select_lines FILE LIST
select_lines() { awk 'FNR == NR { wanted[$1]; next } $1 in wanted' "$2" "$unsplit/$1"; }

# copy_data FROM TO
copy_data() {
  local file first base=$1
  mkdir -p "$2"
  rm -f "$2"/{utt2spk,segments}
  for file in text utt2spk segments; do
    [[ ! -e $1/$file ]] || read_text "$1/$file" >"$2/$file"
  done
  [[ -e $2/text ]] || die "$1 has no text"
  # The recipe runs in another folder. A command is left as it is.
  read -r _ first < <(read_text "$1/wav.scp" | grep -av '|$') || true
  [[ -e $1/$first || ! -e $corpus/$first ]] || base=$corpus
  read_text "$1/wav.scp" | BASE=$base awk '{
    place = $0
    sub(/^[^ \t]+[ \t]*/, "", place)
    print $1, (place ~ /^\/|\|$/ ? "" : ENVIRON["BASE"] "/") place
  }' >"$2/wav.scp"
  [[ -e $2/utt2spk ]] || awk '{ print $1, "speaker" }' "$2/text" >"$2/utt2spk"
  "$steps/check-data.sh" "$2"
}

declare corpus out
parse_options "" "$@"
take_arguments corpus out
no_more_arguments

pool=$corpus
[[ -e $corpus/wav.scp ]] || pool=$corpus/train
for set in unsplit train dev test; do require_apart "$out/$set" "$corpus"/{,train/,dev/,test/}wav.scp; done
unsplit=$out/unsplit
copy_data "$pool" "$unsplit"
rm -f "$unsplit"/*.list
drawn=()
for set in dev test; do
  for list in {"$corpus","$pool"}/$set.list; do
    [[ ! -e $list || -e $unsplit/$set.list ]] || read_text "$list" >"$unsplit/$set.list"
  done
  if [[ $pool != "$corpus" && -e $corpus/$set/wav.scp ]]; then
    [[ ! -e $unsplit/$set.list ]] || die "$corpus has both $set.list and a folder $set; keep one"
    copy_data "$corpus/$set" "$out/$set"
    shared=$(comm -12 <(cut -d ' ' -f 2- "$unsplit/wav.scp" | sort) <(cut -d ' ' -f 2- "$out/$set/wav.scp" | sort))
    [[ -z $shared || -e $unsplit/segments ]] || die "${shared%%$'\n'*} is in train and in $set"
    : >"$unsplit/$set.list"
  else
    drawn+=("$set")
  fi
done

# A set without a list is drawn from what the other's list leaves.
awk 'FILENAME ~ /list$/ { listed[$1]; next } !($1 in listed)' "$unsplit"/*.list "$unsplit/utt2spk" |
  sort >"$unsplit/unlisted"
field=1
(($(awk '{ print $2 }' "$unsplit/unlisted" | sort -u | wc -l) < 10)) || field=2
declare -A turns=([dev]=1 [test]=2)
for set in "${drawn[@]}"; do
  if [[ -e $unsplit/$set.list ]]; then
    unknown=$(comm -23 <(sort -u "$unsplit/$set.list") <(awk '{ print $1 }' "$unsplit/text" | sort))
    [[ -z $unknown ]] || die "$corpus/$set.list has '${unknown%%$'\n'*}', which is no utterance"
  else
    awk -v field="$field" -v turn="${turns[$set]}" '
      !($field in number) { number[$field] = count++ }
      number[$field] % 10 == 5 * turn - 1 { print $1 }' "$unsplit/unlisted" >"$unsplit/$set.list"
  fi
  [[ -s $unsplit/$set.list ]] || die "$set would have no utterances"
done
shared=$(comm -12 <(sort "$unsplit/dev.list") <(sort "$unsplit/test.list"))
[[ -z $shared ]] || die "'${shared%%$'\n'*}' would be in dev and in test"
comm -23 <(awk '{ print $1 }' "$unsplit/text" | sort) <(sort "$unsplit"/{dev,test}.list) >"$unsplit/train.list"
[[ -s $unsplit/train.list ]] || die "train would have no utterances"

for set in train "${drawn[@]}"; do
  mkdir -p "$out/$set"
  for file in wav.scp text utt2spk segments; do
    [[ ! -e $unsplit/$file ]] || select_lines "$file" "$unsplit/$set.list" >"$out/$set/$file"
  done
  # With segments, the keys of wav.scp are recordings.
  [[ ! -e $unsplit/segments ]] || cp "$unsplit/wav.scp" "$out/$set"
done
