#!/usr/bin/env bash
# Trains a recogniser on your own recordings and transcripts, and prints its word error rate.
# docs/own-data.md describes the files. To change the settings, copy this folder within egs/.
#
# Usage: egs/template/run.sh --corpus DIR [options]
#   --corpus DIR   has wav.scp and text, and perhaps utt2spk, segments, lexicon.txt, lm.arpa,
#                  dev.list and test.list
#   --rate HZ      the audio is brought to this rate; 8000 for the telephone (default: 16000)

recipe=$(dirname "$(realpath "$0")")
# shellcheck source=../steps/recipe.sh
source "$recipe/../steps/recipe.sh"
rate=16000
parse_recipe_options "rate" "$@"
[[ $rate =~ ^[1-9][0-9]{3,4}$ ]] || die "--rate needs a number of Hz such as 8000, not '$rate'"

# egs/steps/recipe.sh lists all settings.
corpus_entries=(wav.scp text)
optional_entries=(utt2spk segments lexicon.txt lm.arpa dev.list test.list)
fbank_options=(--sample-frequency="$rate" --allow-downsample --num-mel-bins=$((rate > 8000 ? 40 : 23)))

data_options=("$rate")

# prepare_data CORPUS OUT RATE
prepare_data() {
  local found
  "$recipe/local/split-data.sh" "$1" "$2"
  # Whatever else is wrong with the audio, stage 3 says.
  found=$(sed 1q "$2/train/wav.scp" |
    compute-fbank-feats --sample-frequency="$3" --allow-downsample scp:- ark:/dev/null 2>&1 |
    sed -n 's/.*the audio has \([0-9]*\) Hz.*/\1/p') || true
  [[ -z $found ]] || die "the audio has only $found Hz; run again with --rate $found"
  if [[ -e $1/lexicon.txt ]]; then
    cp "$1/lexicon.txt" "$2"
  else
    echo "  There is no lexicon.txt, so the letters of train's words stand for their phones" >&2
    # In UTF-8, the bytes 200 to 277 (octal) continue a letter.
    awk '{ for (i = 2; i <= NF; ++i) print $i }' "$2/train/text" | sort -u |
      awk '{ letters = $1; gsub(/[^\200-\277]/, " &", letters); print $1 letters }' >"$2/lexicon.txt"
  fi
  if [[ -e $1/lm.arpa ]]; then
    cp "$1/lm.arpa" "$2"
  else
    begin_log "$2/make-grammar.log"
    make-grammar "$2/lexicon.txt" "ark:$2/train/text" "$2/lm.arpa"
    end_log
  fi
}

run_recipe
