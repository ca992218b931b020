#!/usr/bin/env bash
# Aligns the transcripts of a data directory with its features.
#
# Usage: align.sh [options] MODEL LEXICON DATA OUT [align-words option...]
#   MODEL       has final.nnet, final.feature_transform, final.counts and final.hmm
#   OUT         gets ali, with the pdf of each frame, and words.ctm, with the time of each word
#   --list SCP  only these lines of DATA/feats.scp

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=jobs.sh
source "$steps/jobs.sh"

# align PART MODEL LEXICON DATA OPTION...
align() {
  write_scores "$2" "$4" "$1.list" ark:- |
    align-words --ctm="$1.ctm" "${@:5}" "$2/final.hmm" "$3" "ark:$4/text" ark:- "ark,t:$1.ali"
}

list=
declare model lexicon data out
parse_options "list" "$@"
take_arguments model lexicon data out

run_jobs "$out" "${list:-$data/feats.scp}" align "$model" "$lexicon" "$data" "${arguments[@]}"
gather "$out" ali >"$out/ali"
gather "$out" ctm >"$out/words.ctm"
