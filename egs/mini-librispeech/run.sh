#!/usr/bin/env bash
# Trains a recogniser on mini LibriSpeech, 5 hours of English read from books, and prints its word
# error rate with a small language model and after rescoring with a large one.
#
# Usage: egs/mini-librispeech/run.sh [options]
#   --corpus DIR   the folder with LibriSpeech's parts, or one above it (default: download them)
#   --lm-dir DIR   has lexicon.txt, small.arpa, and perhaps large.arpa and add-words.txt; or OpenSLR 11's
#                  librispeech-lexicon.txt, 3-gram.pruned.3e-7.arpa.gz and 3-gram.arpa.gz (default:
#                  download those)
#   --train 'PART...'  (default: train-clean-5, or in a corpus without it, all that begin with train-)
#   --test PART    (default: dev-clean-2, or in a corpus without it, test-clean or dev-clean)
#   --mirror URL   of OpenSLR (default: https://www.openslr.org/resources)

recipe=$(dirname "$(realpath "$0")")
# shellcheck source=../steps/recipe.sh
source "$recipe/../steps/recipe.sh"
default_model=tdnnf
lm_dir='' train='' test='' mirror=https://www.openslr.org/resources
parse_recipe_options "lm-dir train test mirror" "$@"

# first_part NAME...
# Prints the folder of the first of these parts that the corpus has.
first_part() {
  local name
  for name; do find -L "$corpus" -maxdepth 3 -type d -name "$name" -print -quit; done | awk 'NR == 1' | grep . ||
    die "$corpus has no folder $*"
}

if [[ -n $corpus ]]; then
  [[ -d $corpus ]] || die "$corpus is not a folder"
  if [[ -z $test ]]; then test=$(first_part dev-clean-2 test-clean dev-clean); else test=$(first_part "$test"); fi
  corpus=${test%/*} test=${test##*/}
  if [[ -z $train && ! -d $corpus/train-clean-5 ]]; then
    for part in "$corpus"/train-*/; do train+=" $(basename "$part")"; done
  fi
fi
read -ra train_parts <<<"${train:-train-clean-5}"
corpus_entries=("${train_parts[@]}" "${test:-dev-clean-2}")
optional_entries=(dev-tune)
download_options=("$mirror" "${corpus_entries[@]}")

# download OUT MIRROR PART...
download() {
  local part resource
  for part in "${@:3}"; do
    if [[ $part == @(train-clean-5|dev-clean-2) ]]; then resource=31; else resource=12; fi
    "$steps/download-archive.sh" "$2/$resource/$part.tar.gz" "$1"
  done
}

# download_lm OUT MIRROR
download_lm() {
  local file
  for file in librispeech-lexicon.txt 3-gram{.pruned.3e-7,}.arpa.gz; do
    "$steps/download-archive.sh" --as-is --instead=--lm-dir "$2/11/$file" "$1"
  done
}

# lm_file NAME...
# Prints the path of the first of these files that --lm-dir has, if any.
lm_file() {
  local name
  for name; do
    if [[ -e $lm_dir/$name ]]; then
      echo "$lm_dir/$name"
      return
    fi
  done
}

[[ -z $lm_dir || -d $lm_dir ]] || die "$lm_dir is not a folder"
[[ -z $lm_dir ]] || lm_dir=$(realpath "$lm_dir")

find_sources() {
  local lexicon small large added_words
  if [[ -z $lm_dir ]]; then
    run_stage 0 "LM download" download-lm -- download_lm download-lm "$mirror"
    lm_dir=$PWD/download-lm
  fi
  lexicon=$(lm_file {,librispeech-}lexicon.txt)
  small=$(lm_file {small,3-gram.pruned.{3,1}e-7}.arpa{,.gz})
  large=$(lm_file {large,3-gram,4-gram}.arpa{,.gz})
  added_words=$(lm_file add-words.txt)
  [[ -n $lexicon && -n $small ]] || die "$lm_dir needs a lexicon and a small language model; see --help"
  [[ -n $large ]] || echo "  $lm_dir has no large language model, so nothing will be rescored" >&2
  sources+=("$lexicon" "$small" ${large:+"$large"} ${added_words:+"$added_words"})
  data_options=("$lexicon" "$small" "$large" "$added_words" "${corpus_entries[-1]}" "${train_parts[@]}")
}

# prepare_data CORPUS OUT LEXICON SMALL_ARPA LARGE_ARPA ADDED_WORDS TEST_PART TRAIN_PART...
prepare_data() {
  "$recipe/local/prepare-data.sh" "$1" "$2" "${@:7}"
  begin_log "$2/prepare-data.log"
  copy-lexicon "$3" "$2/lexicon.txt"
  ln -s "$4" "$2/lm.arpa"
  [[ -z $5 ]] || ln -s "$5" "$2/large.arpa"
  [[ -z $6 ]] || cp "$6" "$2"
  end_log
}

run_recipe
