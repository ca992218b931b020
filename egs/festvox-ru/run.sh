#!/usr/bin/env bash
# Trains a recogniser of phones on festvox-ru, 100 minutes of Russian read by one speaker, and prints
# its phone error rate. Of the corpus's labels it uses the order, but not the times.
#
# Usage: egs/festvox-ru/run.sh [options]
#   --quick        train on 18 minutes of speech instead of 78
#   --corpus DIR   the folder with wav/ and lab/, or one above it (default: download the corpus)

recipe=$(dirname "$(realpath "$0")")
# shellcheck source=../steps/recipe.sh
source "$recipe/../steps/recipe.sh"
quick=false
parse_recipe_options "quick" "$@"

# Each phone is a word, and so is the pause.
corpus_entries=(wav lab)
unit=Phone
silence_phone=pau
unscored=pau
graph_options=(--optional-silence=false)
speeds=1
pdfs=700
scales='0.25 0.4 0.6 0.9'
penalties='-1 0'
if [[ $model == ctc ]] || is_lfmmi; then scales='1 2 4 8'; fi
[[ $model != tdnnf-xent ]] || scales='0.7 1 1.5 2'
# Its utterances are three times as long as most.
[[ $model != blstm && $model != ctc ]] || train_options+=(--num-streams=4)
[[ $model != dnn ]] || input_options=(--context 8)
if $quick; then
  data_options=(--quick)
  pdfs=300
fi

download() { "$steps/download-packages.sh" --instead=--corpus "$1" festvox-ru; }

prepare_data() {
  "$recipe/local/prepare-data.sh" "${@:3}" "$1" "$2"
  awk '{ print $1, $1 }' "$2/phones.txt" >"$2/lexicon.txt"
  make-grammar --print-args=false --kind=add-one-bigram "$2/lexicon.txt" "ark:$2/train/text" \
    "$2/lm.arpa"
}

run_recipe
