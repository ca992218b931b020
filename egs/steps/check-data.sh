#!/usr/bin/env bash
# Checks that the files of a data directory list the same utterances, each once.
#
# Usage: check-data.sh DATA
#   DATA has wav.scp, text and utt2spk, and perhaps segments

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

keys() { read_text "$data/$1" | awk '{ print $1 }' | sort; }

# refuse_any KEYS MESSAGE
refuse_any() {
  [[ -z $1 ]] || die "$2: $(wc -l <<<"$1") in all, the first being '${1%%$'\n'*}'"
}

declare data
parse_options "" "$@"
take_arguments data
no_more_arguments

audio=wav.scp
[[ ! -e $data/segments ]] || audio=segments
for file in wav.scp "$audio" text utt2spk; do
  [[ -s $data/$file ]] || die "$data/$file is missing or empty"
  read_text "$data/$file" >/dev/null
  refuse_any "$(keys "$file" | uniq -d)" "$data/$file repeats keys"
done
for file in text utt2spk; do
  refuse_any "$(comm -23 <(keys "$audio") <(keys "$file"))" "$data/$file lacks utterances of $audio"
  refuse_any "$(comm -13 <(keys "$audio") <(keys "$file"))" "$data/$audio lacks utterances of $file"
done
refuse_any "$(read_text "$data/utt2spk" | awk 'NF != 2')" \
  "$data/utt2spk has lines that are not 'utterance speaker'"
echo "  ${data##*/}: $(keys text | wc -l) utterances" >&2
