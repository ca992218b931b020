#!/usr/bin/env bash
# Makes the data directories train, dev and test from parts of LibriSpeech. Dev is the part dev-tune,
# or without that a tenth of the training speakers, and at most six.
#
# Usage: prepare-data.sh CORPUS OUT TEST_PART TRAIN_PART...

# shellcheck source=../../steps/common.sh
source "$(dirname "$0")/../../steps/common.sh"

# list_part SET PART
# Prints `SET text KEY WORD...` and `SET wav.scp KEY PATH`. A key is READER-CHAPTER-NUMBER.
list_part() {
  local transcripts=("$corpus/$2"/*/*/*.trans.txt)
  ((${#transcripts[@]} > 0)) || die "$corpus/$2 has no READER/CHAPTER/*.trans.txt"
  read_text "${transcripts[@]}" | sed "s/^/$1 text /"
  # Where there are both, FLAC sorts first and is the original.
  find -L "$corpus/$2" -mindepth 3 -maxdepth 3 \( -name '[0-9]*.flac' -o -name '[0-9]*.opus' \) | sort |
    awk -v set="$1" '{ key = $0; sub(/.*\//, "", key); sub(/\..*/, "", key) } !seen[key]++ { print set, "wav.scp", key, $0 }'
}

# Prints the readers to hold out of the training set, spread evenly over the list.
held_out_readers() {
  awk '$1 == "train" && $2 == "text" { sub(/-.*/, "", $3); print $3 }' "$out/list" | sort -nu | awk '
    { readers[NR] = $1 }
    END {
      count = NR < 2 ? 0 : NR < 20 ? 1 : NR < 60 ? int(NR / 10) : 6
      for (i = 1; i <= count; ++i) print readers[int((i - 0.5) * NR / count) + 1]
    }'
}

declare corpus out test
parse_options "" "$@"
take_arguments corpus out test
((${#arguments[@]} > 0)) || die "expected a part to train on; see --help"

mkdir -p "$out"/{train,dev,test}
{
  for part in "${arguments[@]}"; do list_part train "$part"; done
  [[ ! -d $corpus/dev-tune ]] || list_part dev dev-tune
  list_part test "$test"
} >"$out/list"
twice=$(awk '$2 == "text" && seen[$3]++ { print $3; exit }' "$out/list")
[[ -z $twice ]] || die "the utterance $twice is in two of the parts; choose parts that don't overlap"

held_out=
if [[ ! -d $corpus/dev-tune ]]; then
  held_out=$(held_out_readers | paste -s -d ' ')
  [[ -n $held_out ]] || die "there is no dev-tune, and no second reader to hold out of training"
  echo "  There is no dev-tune, so dev is held out of training: the reader(s) $held_out" >&2
fi

# As in Kaldi's recipe, each chapter is a speaker, since a reader's recordings differ.
sort --stable --key=3,3 "$out/list" | OUT=$out awk -v held_out=" $held_out " '{
  split($3, name, "-")
  folder = ENVIRON["OUT"] "/" ($1 == "train" && index(held_out, " " name[1] " ") ? "dev" : $1)
  print substr($0, length($1 $2) + 3) >(folder "/" $2)
  if ($2 == "text") print $3, name[1] "-" name[2] >(folder "/utt2spk")
}'
rm "$out/list"
