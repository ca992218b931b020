#!/usr/bin/env bash
# Trains an acoustic model on the timed labels of festvox-ru, and prints its frame accuracy. Run it
# again to resume: finished stages are skipped.
#
# Usage: egs/festvox-ru/timed-labels.sh [options]
#   --quick        train on 18 minutes of speech instead of 78
#   --corpus DIR   the folder with wav/ and lab/, or one above it (default: download the corpus)
#   --work DIR     where everything is written (default: timed-labels in run.sh's work folder)
#   --stage N      redo stage N and the later ones, even if they are finished
#   --fresh        redo everything but the download
#   --model NAME   dnn (the default), lstm or blstm
#   --use-gpu X    auto, yes, no, optional or wait
#   --precision X  fp32, tf32 or mixed
#   --ranks N      for training, started by $DOPPIO_MPIRUN (default: mpirun --bind-to none)
#   --parallel X   how they work together: sync (the default), bmuf or average
#   --seed N       for the first weights and the order of the data (default: 777)
#
# Stages: 0 download, 1 data directories, 2 features, 3 targets, 4 training, 5 scoring

recipe=$(dirname "$(realpath "$0")")
# shellcheck source=../steps/common.sh
source "$recipe/../steps/common.sh"
# shellcheck source=../steps/stages.sh
source "$steps/stages.sh"

quick=false
corpus=
work=$(default_work)/timed-labels
stage=
fresh=false
model=dnn
use_gpu=
precision=${DOPPIO_PRECISION:-}
ranks=1
parallel=
seed=777
parse_options "quick corpus work stage fresh model use-gpu precision ranks parallel seed" "$@"
no_more_arguments
[[ $stage =~ ^[0-5]?$ ]] || die "--stage must be 0 to 5, not '$stage'"
[[ $seed =~ ^[0-9]{1,9}$ ]] || die "--seed must be a number of up to nine digits, not '$seed'"
[[ -x $DOPPIO_BIN/nnet-train ]] || die "$DOPPIO_BIN has no nnet-train; run make, or set DOPPIO_BIN"

case $model in
  dnn)
    input_options=(--context 5)
    hidden_layers='3*sigmoid:256'
    # The whole corpus is shuffled at once. The first rate is kept for a while, because noise in
    # the validation loss would start the halving too early.
    train_options=(--learn-rate=0.008 --minibatch-size=256 --max-iters=20
      --randomizer-size=500000 --keep-lr-iters=8)
    ;;
  lstm)
    input_options=(--context 0 --delay 5)
    hidden_layers='lstm:192/96'
    train_options=(--learn-rate=0.0004 --momentum=0.9 --num-streams=10 --batch-size=20
      --keep-lr-iters=6)
    ;;
  blstm)
    input_options=(--context 0)
    hidden_layers='blstm:128/64'
    train_options=(--learn-rate=0.0001 --momentum=0.9 --num-streams=4)
    ;;
  *) die "unknown model '$model'; --help lists the models" ;;
esac

# The programs would find the two variables themselves, but the stages must notice a change.
use_gpu=${DOPPIO_USE_GPU:-$use_gpu}
device_options=(${use_gpu:+"--use-gpu=$use_gpu"} ${precision:+"--precision=$precision"})
split_options=()
if $quick; then split_options=(--quick); fi
if $fresh; then redo_from_stage 1; fi
if [[ -n $stage ]]; then redo_from_stage "$stage"; fi

make_features() {
  for set in train dev test; do
    "$steps/make-fbank.sh" "data/$set" "data-fbank/$set" --num-mel-bins=40
  done
}

make_targets() {
  for set in train dev test; do
    awk -f "$steps/ctm-to-ali.awk" data/phones.txt "data-fbank/$set/utt2num_frames" \
      "data/$set/phones.ctm" >"targets/$set.ali"
  done
}

# score MODEL [nnet-forward option...]
score() {
  for set in dev test; do
    "$steps/score-frames.sh" "exp/$1" "data-fbank/$set" "targets/$set.ali" "scores/$1/$set" "${@:2}"
  done
}

if [[ -n $corpus ]]; then corpus=$("$steps/find-corpus.sh" "$corpus" wav lab); fi
enter_work_folder "$work"

if [[ -z $corpus ]]; then
  run_stage 0 "download" download -- \
    "$steps/download-packages.sh" --instead=--corpus download festvox-ru
  corpus=$("$steps/find-corpus.sh" download wav lab)
fi

run_stage 1 "data directories" data "$corpus"/{wav,lab} -- \
  "$recipe/local/prepare-data.sh" "${split_options[@]}" "$corpus" data

run_stage 2 "features" data-fbank data -- make_features

run_stage 3 "targets" targets data data-fbank -- make_targets

num_targets=$((3 * $(wc -l <data/phones.txt)))
run_stage 4 "training" "exp/$model" data-fbank targets -- \
  "$steps/train-nnet.sh" "${input_options[@]}" --ranks "$ranks" --seed "$seed" \
  "$hidden_layers,softmax:$num_targets" \
  data-fbank/train targets/train.ali data-fbank/dev targets/dev.ali "exp/$model" \
  "${train_options[@]}" "${device_options[@]}" ${parallel:+"--parallel=$parallel"}

run_stage 5 "scoring" "scores/$model" "exp/$model"/{final.*,forward.conf} data-fbank targets -- \
  score "$model" "${device_options[@]}"

print_stage_times
repeat_warnings
echo "dev:  $(<"scores/$model/dev")"
echo "test: $(<"scores/$model/test")"
