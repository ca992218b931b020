#!/usr/bin/env bash
# Trains a recogniser on four speakers of the Free Spoken Digit Dataset, and prints its error rate
# on the other two.
#
# Usage: egs/fsdd/run.sh [options]
#   --corpus DIR   the folder with recordings/, or one above it (default: download the corpus)
#   --hold-out S   dev is all of george, jackson, lucas or nicolas; choose settings this way, since
#                  the default, five takes of each of them, is too easy

# shellcheck source=../steps/recipe.sh
source "$(dirname "$(realpath "$0")")/../steps/recipe.sh"
hold_out=
parse_recipe_options "hold-out" "$@"
[[ $hold_out =~ ^(george|jackson|lucas|nicolas)?$ ]] || die "--hold-out: '$hold_out' is not in train"

corpus_entries=(recordings)
data_options=("$hold_out")
fbank_options=(--sample-frequency=8000 --num-mel-bins=23)
pdfs=120
scales=0.1
! is_tdnnf || scales=1 # with one word in each file, the scale hardly matters
penalties=0
adapt_rounds=5

# Four speakers can't teach a deep network what new ones sound like, so these are wide and shallow.
# The first layernorm takes the recordings' very different levels out.
[[ -n $init ]] || is_tdnnf || train_options=(--optimizer=adamw --weight-decay=0.3 --lr-schedule=cosine --warmup-steps=200
  --max-iters=6 --learn-rate=0.003 --num-streams=16)
# shellcheck disable=SC2034 # networks.sh reads the layers
case $model in
  dnn)
    input_options=(--context 12 --stride 2)
    layers=layernorm,relu:1024,dropout:0.1
    train_options+=(--learn-rate=0.001 --num-streams=auto --randomizer-size=1000000)
    ;;
  lstm)
    input_options=(--context 8 --stride 2)
    layers=layernorm,lstm:192,layernorm,dropout:0.1
    ;;
  blstm | ctc)
    input_options=(--context 8 --stride 2)
    layers=layernorm,blstm:96,layernorm,dropout:0.1
    ;;
esac
if [[ $model == ctc ]]; then
  train_options+=(--max-iters=15 --clip-norm=1)
  scales=1
fi

download() {
  local home=https://github.com/Jakobovski/free-spoken-digit-dataset
  "$steps/download-archive.sh" "$home/archive/26eb9aaf76e81b692f806f9140c2d2777410d7a1.tar.gz" "$1"
}

# prepare_data CORPUS OUT HELD_OUT
prepare_data() {
  local words=(zero one two three four five six seven eight nine) audio digit speaker take set
  mkdir "$2"/{train,dev,test}
  for audio in "$1"/recordings/[0-9]_*_*.wav; do
    IFS=_. read -r digit speaker take _ <<<"${audio##*/}"
    if [[ $speaker == theo || $speaker == yweweler ]]; then
      set='test'
    elif [[ $speaker == "$3" || (-z $3 && $take -lt 5) ]]; then
      set=dev
    else
      set=train
    fi
    echo "$speaker-$digit-$take $audio" >>"$2/$set/wav.scp"
    echo "$speaker-$digit-$take $speaker" >>"$2/$set/utt2spk"
    echo "$speaker-$digit-$take ${words[digit]}" >>"$2/$set/text"
  done

  # The pronunciations are those of the CMU dictionary.
  printf '%s\n' 'zero Z IH R OW' 'zero Z IY R OW' 'one W AH N' 'one HH W AH N' 'two T UW' \
    'three TH R IY' 'four F AO R' 'five F AY V' 'six S IH K S' 'seven S EH V AH N' 'eight EY T' \
    'nine N AY N' >"$2/lexicon.txt"
  make-grammar --print-args=false --kind=one-word "$2/lexicon.txt" "$2/lm.arpa"
}

run_recipe
