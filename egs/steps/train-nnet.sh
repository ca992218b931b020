#!/usr/bin/env bash
# Trains a network on the features of two data directories and their targets. If it is cut off, the
# same command resumes from OUT/checkpoints. With more iterations, it goes on if the schedule allows.
#
# Usage: train-nnet.sh [options] LAYERS TRAIN TRAIN_TARGETS DEV DEV_TARGETS OUT [nnet-train option...]
#   LAYERS       what follows the input, for nnet-initialize: '3*sigmoid:256,softmax:153'
#   OUT          gets final.feature_transform, final.nnet, final.conf, forward.conf, train.log and
#                profile.jsonl
#   --context N  the network sees N frames on either side (default: 5)
#   --delay N    and sees them N frames early, which lets an LSTM look ahead (default: 0)
#   --stride N   and runs on one frame in N (default: 1)
#   --ctc        the targets are CTC's labels, and not alignments
#   --lfmmi DEN  the targets are numerators for this denominator graph, and LAYERS end in the heads
#                output and output-xent
#   --low-frame-rate  the HMMs take one score for each output, and not for each frame
#   --normalisation X  speaker: by each one's mean and variance (the default); speaker-mean: by each
#                one's mean and TRAIN's variance; fixed: by TRAIN's mean and variance
#   --ranks N    train on N ranks, which $DOPPIO_MPIRUN starts (default: mpirun --bind-to none)
#   --seed N     for the first weights and the order of the data (default: 777)

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

context=5
delay=0
stride=1
ctc=false
lfmmi=
low_frame_rate=false
normalisation=speaker
ranks=1
seed=777
declare layers train train_targets dev dev_targets out
parse_options "context delay stride ctc lfmmi low-frame-rate normalisation ranks seed" "$@"
take_arguments layers train train_targets dev dev_targets out
check_ranks "$ranks"
! $ctc || [[ -z $lfmmi ]] || die "give --ctc or --lfmmi, and not both"
check_normalisation "$normalisation"

claim_output "$out" final.{feature_transform,nnet,conf} init.nnet forward.conf train.scp profile.jsonl -- \
  {"$train","$dev"}/feats.scp "$train_targets" "$dev_targets"
begin_log "$out/prepare.log"

# The trainer shuffles frames only within its buffer, which a sorted list fills with few speakers.
shuffle_lines "$seed" <"$train/feats.scp" >"$out/train.scp"
scores=posteriors
[[ -z $lfmmi ]] || scores=likelihoods
printf '%s\n' --normalisation="$normalisation" --scores=$scores >"$out/final.conf"
train_feats=$(model_feats "$out" "$train" "$out/train.scp")
dev_feats=$(model_feats "$out" "$dev")

width=$(make_transform "$train_feats" $((delay - context)) $((delay + context)) \
  "$out/final.feature_transform")
nnet-initialize --seed="$seed" "net:$width,$layers" "$out/init.nnet"

# Chains of states need a score for every frame, since each of their states takes one.
objective=xent repeats=true
if $low_frame_rate; then repeats=false; fi
if $ctc; then objective=ctc repeats=false; fi
[[ -z $lfmmi ]] || objective=$lfmmi_objective repeats=false
printf '%s\n' --frame-subsampling-factor="$stride" --repeat-frames=$repeats >"$out/forward.conf"

end_log
[[ -d $out/checkpoints || ! -e $out/train.log ]] || mv "$out/train.log" "$out/earlier-train.log"
run_trainer "$out" "$ranks" --feature-transform="$out/final.feature_transform" --seed="$seed" \
  --objective-function="$objective" ${lfmmi:+"--denominator=$lfmmi"} \
  --frame-subsampling-factor="$stride" \
  --cv-features="$dev_feats" --cv-targets="ark:$dev_targets" "${arguments[@]}" \
  "$train_feats" "ark:$train_targets" "$out/init.nnet" "$out/final.nnet"
commit_output
