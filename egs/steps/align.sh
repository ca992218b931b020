#!/usr/bin/env bash
# Aligns the transcripts of a data directory with its features.
#
# Usage: align.sh [options] MODEL LEXICON DATA OUT [align-words option...]
#   MODEL            has final.nnet, final.feature_transform, final.counts and final.hmm
#   OUT              gets ali, with the pdf of each frame, and words.ctm, with the time of each word
#   --list SCP       only these lines of DATA/feats.scp
#   --max-skipped X  fail if more than this share are too short for their words (default: 0.1)

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=jobs.sh
source "$steps/jobs.sh"

# align PART MODEL LEXICON DATA OPTION...
align() {
  write_scores "$2" "$4" "$1.list" ark:- |
    align-words --max-skipped=1 --ctm="$1.ctm" --frame-shift="$(score_seconds "$2" "$4")" \
      "${@:5}" "$2/final.hmm" "$3" "ark:$4/text" ark:- "ark,t:$1.ali"
}

list=
max_skipped=0.1
declare model lexicon data out
parse_options "list max-skipped" "$@"
take_arguments model lexicon data out
list=${list:-$data/feats.scp}
[[ $max_skipped =~ ^(0|1|0?\.[0-9]+)$ ]] || die "--max-skipped must be from 0 to 1"

claim_output "$out" ali words.ctm -- "$lexicon" "$list"
run_jobs "$out" "$list" align "$model" "$lexicon" "$data" "${arguments[@]}"
gather "$out" ali >"$out/ali"
gather "$out" ctm >"$out/words.ctm"

# Judged here, since a job's share of them depends on the number of jobs.
all=$(awk 'NF > 0' "$list" | wc -l)
skipped=$((all - $(wc -l <"$out/ali")))
awk "BEGIN { exit $skipped > $max_skipped * $all }" ||
  die "$skipped of the $all utterances of $list can't be aligned; are these their transcripts?"
commit_output
