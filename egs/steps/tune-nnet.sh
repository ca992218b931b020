#!/usr/bin/env bash
# Goes on training a recogniser's network, on other data. It resumes as train-nnet.sh does.
#
# Usage: tune-nnet.sh [options] RECOGNISER FEATURES TARGETS OUT [nnet-train option...]
#   FEATURES   has the data directories train and dev
#   TARGETS    from make-tuning-targets.sh
#   OUT        gets the files that train-nnet.sh makes, and under cross-entropy final.counts
#   --ranks N  train on N ranks, which $DOPPIO_MPIRUN starts (default: mpirun --bind-to none)
#   --seed N   for the order of the data (default: 777)

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

ranks=1
seed=777
declare recogniser features targets out
parse_options "ranks seed" "$@"
take_arguments recogniser features targets out
check_ranks "$ranks"
require_recogniser "$recogniser"
criterion=$(recogniser_fact "$recogniser" criterion)

claim_output "$out" final.{feature_transform,nnet,conf,counts} forward.conf train.scp profile.jsonl -- \
  "$recogniser/final.nnet" "$targets"/{train,dev}.{scp,targets}
begin_log "$out/prepare.log"
cp "$recogniser"/{final.feature_transform,forward.conf} "$out"
printf '%s\n' --normalisation="$(model_setting "$recogniser" normalisation speaker)" \
  --scores="$(model_setting "$recogniser" scores posteriors)" >"$out/final.conf"
grep -sE '^--has-(mfcc|ivectors)' "$recogniser/final.conf" >>"$out/final.conf" || true
shuffle_lines "$seed" <"$targets/train.scp" >"$out/train.scp"
train_feats=$(model_feats "$out" "$features/train" "$out/train.scp")
dev_feats=$(model_feats "$out" "$features/dev" "$targets/dev.scp")
objective=(--objective-function="$criterion")
[[ $criterion != lfmmi ]] || objective=(--objective-function="$lfmmi_objective" --denominator="$targets/den.fst")
end_log

run_trainer "$out" "$ranks" --feature-transform="$out/final.feature_transform" --seed="$seed" "${objective[@]}" \
  --frame-subsampling-factor="$(config_value "$out/forward.conf" frame-subsampling-factor 1)" \
  --cv-features="$dev_feats" --cv-targets="ark:$targets/dev.targets" "${arguments[@]}" \
  "$train_feats" "ark:$targets/train.targets" "$recogniser/final.nnet" "$out/final.nnet"

# A little speech leaves many pdfs without a frame, and counts of 0 would rule those out.
if [[ $criterion == xent ]]; then
  begin_log "$out/priors.log"
  sed 500q "$out/train.scp" >"$out/priors.scp"
  estimate_priors "$out" "$(model_feats "$out" "$features/train" "$out/priors.scp")"
  rm "$out/priors.scp"
fi
commit_output
