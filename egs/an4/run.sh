#!/usr/bin/env bash
# Trains a recogniser on CMU's AN4, 48 minutes of spelled names, numbers and commands in English,
# and prints its word error rate.
#
# Usage: egs/an4/run.sh [options]
#   --corpus DIR   the folder with etc/ and wav/, or one above it (default: download the corpus)

# shellcheck source=../steps/recipe.sh
source "$(dirname "$(realpath "$0")")/../steps/recipe.sh"
parse_recipe_options "" "$@"

corpus_entries=(etc wav)
pdfs=300

download() {
  "$steps/download-archive.sh" \
    https://github.com/cmusphinx/an4/archive/b567d132f43304e70a2b2eca6077f22255311812.tar.gz "$1"
}

# Dev is every tenth speaker of the official training set.
prepare_data() {
  local part
  mkdir "$2"/{train,dev,test}
  for part in train test; do
    # A line is `folder/speaker/utterance WORD... (utterance)`.
    paste -d ' ' "$1/etc/an4_$part".{fileids,transcription} | tr -d '\r' |
      CORPUS=$1 OUT=$2 awk -v part="$part" '{
        split($1, path, "/")
        speaker = path[2]
        key = speaker "-" path[3]
        is_dev = speaker ~ /^(fkdo|ftmj|mdcs|mgah|mmaf|mrcb|mtcv)$/
        set = ENVIRON["OUT"] "/" (part == "train" && is_dev ? "dev" : part)
        print key, ENVIRON["CORPUS"] "/wav/" $1 ".wav" >(set "/wav.scp")
        print key, speaker >(set "/utt2spk")
        for (i = 2; i < NF; ++i) if ($i !~ /^<\/?s>$/) key = key " " $i
        print key >(set "/text")
      }'
  done
  cp "$1/etc/an4.dic" "$2/lexicon.txt"
  make-grammar --print-args=false --kind=loop "$2/lexicon.txt" "$2/lm.arpa"
}

run_recipe
