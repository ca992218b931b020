#!/usr/bin/env bash
# Trains a recogniser on your own recordings and transcripts, and prints its word error rate.
# docs/how-to/train.md describes the files. To change the settings, copy this folder within egs/.
#
# Usage: egs/template/run.sh --corpus DIR [options]
#   --corpus DIR   has wav.scp and text, or folders train, dev and test with those; and perhaps
#                  utt2spk, segments, lexicon.txt, lm.arpa, large.arpa, add-words.txt, dev.list and
#                  test.list
#   --rate HZ      the audio is brought to this rate; 8000 for the telephone (default: 16000)
#
# Under --init, a corpus without a lexicon or a language model takes the recogniser's.

recipe=$(dirname "$(realpath "$0")")
# shellcheck source=../steps/recipe.sh
source "$recipe/../steps/recipe.sh"
default_model=tdnnf
rate=
parse_recipe_options "rate" "$@"
[[ -z $init || -z $rate ]] || die "--init keeps the recogniser's features, so it takes no --rate"
: "${rate:=16000}"
[[ $rate =~ ^[1-9][0-9]{3,4}$ ]] || die "--rate needs a number of Hz such as 8000, not '$rate'"

# egs/steps/recipe.sh lists all settings.
corpus_entries=(wav.scp text)
[[ -e $corpus/wav.scp || ! -e $corpus/train/wav.scp ]] || corpus_entries=(train/{wav.scp,text})
optional_entries=({,train/}{lexicon{,p}.txt,{lm,large}.arpa{,.gz},add-words.txt,{dev,test}.list}
  {,train/}{utt2spk,segments} {dev,test}/{wav.scp,text,utt2spk,segments})
fbank_options=(--sample-frequency="$rate" --allow-downsample --num-mel-bins=$((rate > 8000 ? 40 : 23)))

data_options=("$rate" "$init")

find_sources() { [[ -z $init || ! -e $init/lexicon.txt ]] || sources+=("$init"/{lexicon.txt,lm.arpa.gz,add-words.txt}); }

check_corpus() { "$recipe/local/check-names.sh" "$1"; }

# corpus_file CORPUS NAME...
# Prints the first of these files that the corpus has, if any.
corpus_file() {
  local folder name
  for folder in "$1" "$1/train"; do
    for name in "${@:2}"; do
      if [[ -e $folder/$name ]]; then
        echo "$folder/$name"
        return
      fi
    done
  done
}

# prepare_data CORPUS OUT RATE INIT
prepare_data() {
  local found lexicon lm large added_words
  "$recipe/local/split-data.sh" "$1" "$2"
  # Whatever else is wrong with the audio, stage 3 says.
  found=$(sed 1q "$2/train/wav.scp" |
    compute-fbank-feats --sample-frequency="$3" --allow-downsample scp:- ark:/dev/null 2>&1 |
    sed -n 's/.*the audio has \([0-9]*\) Hz.*/\1/p') || true
  [[ -z $found || -n $4 ]] || die "the audio has only $found Hz; run again with --rate $found"

  lexicon=$(corpus_file "$1" lexicon.txt lexiconp.txt)
  lm=$(corpus_file "$1" lm.arpa lm.arpa.gz)
  large=$(corpus_file "$1" large.arpa large.arpa.gz)
  added_words=$(corpus_file "$1" add-words.txt)
  if [[ -n $4 && -e $4/lexicon.txt ]]; then
    : "${lexicon:=$4/lexicon.txt}" "${lm:=$4/lm.arpa.gz}"
  fi
  [[ -n $lexicon ]] || echo "  There is no lexicon.txt, so the letters of train's words stand for their phones" >&2
  begin_log "$2/prepare-data.log"
  if [[ -n $lexicon ]]; then
    copy-lexicon "$lexicon" "$2/lexicon.txt"
  else
    spell-words "ark:$2/train/text" "$2/lexicon.txt"
  fi
  if [[ -n $lm ]]; then
    gzip --decompress --force --stdout "$lm" >"$2/lm.arpa"
  else
    make-grammar "$2/lexicon.txt" "ark:$2/train/text" "$2/lm.arpa"
  fi
  [[ -z $large ]] || ln -s "$large" "$2/large.arpa"
  [[ -z $added_words ]] || cp "$added_words" "$2"
  if [[ -n $4 && -s $4/add-words.txt ]]; then # those that the lexicon still has
    awk 'NR == FNR { known[$1]; next } { for (i = 1; i <= NF; ++i) if ($i in known) printf "\n%s", $i }' \
      "$2/lexicon.txt" "$4/add-words.txt" >>"$2/add-words.txt"
  fi
  end_log
}

run_recipe
