# shellcheck shell=bash
# The folder that transcribe-audio takes. common.sh sources this.

# The first line of its file `version`. Raise the number when its files change in meaning.
recogniser_format='doppio-recogniser 2'

# What a step may copy or replace, as patterns. They cover all that src/recogniser/folder.cc requires.
# shellcheck disable=SC2034 # for the steps
recogniser_entries=('final.*' {fbank,mfcc,forward,decode,confidence,graph}.conf train.cmvn graph.fst
  lexicon.txt lm.arpa.gz add-words.txt aligner.{hmm,gmm} ivector version)

# recogniser_fact FOLDER NAME
# Prints a value from recogniser-info.
recogniser_fact() { recogniser-info --quiet --quick "$1" | sed -n "s/^$2 //p"; }

# require_recogniser FOLDER
# A large graph takes long to read, so that is left to the programs that use it.
require_recogniser() { recogniser-info --quiet --quick "$1" >/dev/null || exit 1; }

# check_phones RECOGNISER LEXICON
# Names the first line that has a phone without an HMM.
check_phones() {
  make-grammar --quiet --kind=one-word "$2" - | make-graph --quiet "$1/final.hmm" "$2" - /dev/null
}

# keep_grammar OUT LEXICON ARPA ADDED_WORDS [make-graph option...]
# Keeps what the graph was made of, so that its words can be changed. ADDED_WORDS need not exist.
keep_grammar() {
  cp "$2" "$1/lexicon.txt"
  gzip --decompress --force --stdout <"$3" | gzip --fast --no-name >"$1/lm.arpa.gz"
  if [[ -e $4 ]]; then cp "$4" "$1/add-words.txt"; else : >"$1/add-words.txt"; fi
  printf '%s\n' "${@:5}" >"$1/graph.conf"
}

# keep_aligner OUT FOLDER
# Gives a recogniser the files with which align-audio places boundaries, if the folder has them.
keep_aligner() {
  [[ -e $2/aligner.gmm ]] || return 0
  cp "$2"/aligner.{hmm,gmm} "$1"
  echo --has-aligner=true >>"$1/final.conf"
}

# keep_kaldi_files OUT FOLDER
# Gives a recogniser the files that Vosk needs for a model that came from Kaldi, if the folder has them.
keep_kaldi_files() {
  local entry
  for entry in "$2"/{mfcc.conf,ivector}; do [[ ! -e $entry ]] || cp -r "$entry" "$1"; done
}

# require_same_extractor FOLDER FOLDER
# Kaldi leaves an i-vector extractor's checksum in it, and in all that is made with it.
require_same_extractor() {
  [[ ! -e $1/final.ie.id || ! -e $2/final.ie.id ]] || cmp -s {"$1","$2"}/final.ie.id ||
    die "$1 and $2 are of different i-vector extractors, as their files final.ie.id show"
}

# mark_recogniser FOLDER
mark_recogniser() { echo "$recogniser_format" >"$1/version"; }
