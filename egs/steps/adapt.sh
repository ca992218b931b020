#!/usr/bin/env bash
# Recognises a data directory again, with a network for each speaker. That network learns from the
# words that it has itself recognised. This helps with a minute or more of a speaker who is unlike
# those of training, and can do harm otherwise.
#
# Usage: adapt.sh [options] RECOGNISER LEXICON DATA OUT [align-words option...]
#   RECOGNISER          the folder that a recipe ends with, such as recogniser/dnn
#   LEXICON             the one of its graph, such as data/lexicon.txt; repeat the recipe's
#                       graph_options at the end
#   DATA                with features, such as data-fbank/test. If it has a text, that is for scoring
#   OUT                 gets text, words.ctm and, for the network as it was, unadapted.text; and
#                       their result, errors.txt and unadapted.result
#   --rounds N          of learning and recognising (default: 5)
#   --ignore 'WORD...'  words that are not scored
#   --seed N            for the order of the data and the masks (default: 777)

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=jobs.sh
source "$steps/jobs.sh"

# adapt PART RECOGNISER LEXICON DATA ROUNDS SEED ALIGN_OPTION...
adapt() {
  local base=$2 lexicon=$3 data=$4 rounds=$5 seed=$6 own=$1.model speaker round objective=xent
  ! is_ctc "$base" || objective=ctc
  mkdir "$own"
  while read -r -u 3 speaker; do
    cp "$base"/{final.*,forward.conf} "$own"
    SPEAKER=$speaker awk 'FNR == NR { if ($2 "" == ENVIRON["SPEAKER"] "") own[$1]; next } $1 in own' \
      "$data/utt2spk" "$data/feats.scp" | shuffle_lines 1 >"$own/feats.scp"
    [[ -s $own/feats.scp ]] || continue
    for ((round = 0; ; ++round)); do
      write_scores "$own" "$data" "$own/feats.scp" "ark:$own/scores"
      decode-words --config="$base/decode.conf" --ctm="$own/ctm" \
        --frame-shift="$(score_seconds "$own" "$data")" \
        "$base/graph.fst" "ark:$own/scores" "ark,t:$own/text"
      ((round > 0)) || cat "$own/text" >>"$1.unadapted"
      ((round < rounds)) || break
      if [[ $objective == ctc ]]; then
        text-to-labels "$own/final.hmm" "$lexicon" "ark:$own/text" "ark:$own/targets"
      else
        align-words --max-skipped=1 "${@:7}" "$own/final.hmm" "$lexicon" \
          "ark:$own/text" "ark:$own/scores" "ark:$own/targets"
      fi
      [[ -s $own/targets ]] || break
      # Without masks the network would mostly learn its own errors by heart.
      nnet-train --use-gpu=no --profile=off --seed="$seed" --objective-function=$objective \
        --optimizer=adamw --learn-rate=0.0003 --max-iters=2 --max-skipped=1 \
        --freq-masks=1 --freq-mask-width=6 --time-masks=4 --time-mask-width=6 \
        --feature-transform="$own/final.feature_transform" \
        --frame-subsampling-factor="$(config_value "$own/forward.conf" frame-subsampling-factor 1)" \
        "$(model_feats "$own" "$data" "$own/feats.scp")" "ark:$own/targets" \
        "$own/final.nnet" "$own/final.nnet"
    done
    cat "$own/text" >>"$1.text"
    cat "$own/ctm" >>"$1.ctm"
  done 3<"$1.list"
  rm -r "$own"
}

rounds=5
ignore=
seed=777
declare recogniser lexicon data out
parse_options "rounds ignore seed" "$@"
take_arguments recogniser lexicon data out
[[ $rounds =~ ^[1-9][0-9]?$ ]] || die "--rounds must be 1 to 99, not '$rounds'"
require_recogniser "$recogniser"
! has_biphones "$recogniser" || die "$recogniser has LF-MMI's HMMs, and such a model can't be adapted"
[[ -e $data/feats.scp ]] || die "$data has no feats.scp; make-fbank.sh makes features"
refuse_data_directory "$out"
! is_ctc "$recogniser" || no_more_arguments

claim_output "$out" {,unadapted.}{text,result} words.ctm errors.txt speakers -- "$lexicon" "$data/text"
begin_log "$out/adapt.log"
awk '{ print $2 }' "$data/utt2spk" | sort -u >"$out/speakers"
run_jobs "$out" "$out/speakers" adapt "$recogniser" "$lexicon" "$data" "$rounds" "$seed" "${arguments[@]}"
gather "$out" text >"$out/text"
gather "$out" ctm >"$out/words.ctm"
gather "$out" unadapted >"$out/unadapted.text"
if [[ -e $data/text ]]; then
  score-words --ignore="$ignore" "ark:$data/text" "ark:$out/unadapted.text" >"$out/unadapted.result"
  score-words --ignore="$ignore" --details="$out/errors.txt" "ark:$data/text" "ark:$out/text" >"$out/result"
fi
commit_output
