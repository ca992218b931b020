#!/usr/bin/env bash
# Makes the data directories train, dev and test from the utterances that have audio and labels.
#
# Usage: prepare-data.sh [--quick] CORPUS OUT
#   CORPUS   has wav/ru_NNNN.wav or .flac, and lab/ru_NNNN.lab
#   OUT      gets phones.txt, and for each set wav.scp, text, utt2spk and phones.ctm
#   --quick  train only on utterances up to number 200

# shellcheck source=../../steps/common.sh
source "$(dirname "$0")/../../steps/common.sh"

# is_in_set SET NNNN: the last digit of an utterance's number decides.
is_in_set() {
  case $1 in
    test) [[ $2 == *0 ]] ;;
    dev) [[ $2 == *5 ]] ;;
    train) [[ $2 != *[05] ]] && { ! $quick || ((10#$2 <= 200)); } ;;
  esac
}

# Prints the lines of a set's wav.scp.
list_audio() {
  local labels utterance audio
  for labels in "$corpus"/lab/ru_[0-9][0-9][0-9][0-9].lab; do
    utterance=${labels##*/}
    utterance=${utterance%.lab}
    is_in_set "$1" "${utterance#ru_}" || continue
    for audio in "$corpus/wav/$utterance".{wav,flac}; do
      [[ -f $audio ]] || continue
      echo "$utterance $audio"
      break
    done
  done
}

quick=false
declare corpus out
parse_options "quick" "$@"
take_arguments corpus out
no_more_arguments

for set in train dev test; do
  dir=$out/$set
  mkdir -p "$dir"
  list_audio "$set" >"$dir/wav.scp"
  mapfile -t utterances < <(cut -d ' ' -f 1 "$dir/wav.scp")
  ((${#utterances[@]} > 0)) || die "$corpus has no utterance of the $set set with audio and labels"

  # The corpus has one speaker.
  printf '%s ru\n' "${utterances[@]}" >"$dir/utt2spk"

  label_files=()
  for utterance in "${utterances[@]}"; do label_files+=("$corpus/lab/$utterance.lab"); done
  awk -f "$(dirname "$0")/lab-to-ctm.awk" "${label_files[@]}" >"$dir/phones.ctm"
  awk '$1 != last { printf "%s%s", (NR > 1 ? "\n" : ""), $1; last = $1 } { printf " %s", $5 }
    END { print "" }' "$dir/phones.ctm" >"$dir/text"
done

cut -d ' ' -f 5 "$out"/{train,dev,test}/phones.ctm | sort -u | awk '{ print $1, NR - 1 }' \
  >"$out/phones.txt"
