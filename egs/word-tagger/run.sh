#!/usr/bin/env bash
# Trains a BLSTM to restore the ends of sentences in lower-cased text without punctuation, and
# prints its F1 beside a baseline's. Run it again to resume: finished stages are skipped.
#
# Usage: egs/word-tagger/run.sh [options]
#   --quick        for a CPU: fewer passes, over shorter sequences
#   --text PATH    a file of English prose, or a folder with *.txt or *.pod files
#                  (default: download the manuals of Perl and Python)
#   --work DIR     where everything is written (default: work beside this script, or if that is
#                  installed, ./work/word-tagger)
#   --stage N      redo stage N and the later ones, even if they are finished
#   --fresh        redo everything but the download
#   --use-gpu X    auto, yes, no, optional or wait
#   --precision X  fp32, tf32 or mixed
#   --seed N       for the first weights and the order of the data (default: 777)
#
# Stages: 0 download, 1 text, 2 word ids, 3 training, 4 scoring

recipe=$(dirname "$(realpath "$0")")
# shellcheck source=../steps/common.sh
source "$recipe/../steps/common.sh"
# shellcheck source=../steps/stages.sh
source "$steps/stages.sh"

quick=false
text=
work=$(default_work)
stage=
fresh=false
use_gpu=
precision=${DOPPIO_PRECISION:-}
seed=777
parse_options "quick text work stage fresh use-gpu precision seed" "$@"
no_more_arguments
[[ $stage =~ ^[0-4]?$ ]] || die "--stage must be 0 to 4, not '$stage'"
[[ $seed =~ ^[0-9]{1,9}$ ]] || die "--seed must be a number of up to nine digits, not '$seed'"
[[ -z $text || -e $text ]] || die "--text: there is no $text"
[[ -x $DOPPIO_BIN/nnet-train ]] || die "$DOPPIO_BIN has no nnet-train; run make, or set DOPPIO_BIN"

vocabulary_size=10000
# Gradients are sums over a batch, so the rate falls as the sequences grow.
if $quick; then
  length=50
  train_options=(--learn-rate=2e-4 --max-iters=2)
else
  length=500
  train_options=(--learn-rate=5e-5 --max-iters=20 --keep-lr-iters=6)
fi

# The programs would find the two variables themselves, but the stages must notice a change.
use_gpu=${DOPPIO_USE_GPU:-$use_gpu}
device_options=(${use_gpu:+"--use-gpu=$use_gpu"} ${precision:+"--precision=$precision"})
if $fresh; then redo_from_stage 1; fi
if [[ -n $stage ]]; then redo_from_stage "$stage"; fi

# train VOCABULARY_SIZE SEED [nnet-train option...]
train() {
  # This is net:1,embed:VOCABULARY_SIZE/50,blstm:128,softmax:2 with a faster embedding, since a
  # word's row has no momentum and gets the gradient of only a few of the batch's words.
  cat >exp/nnet.proto <<END
<Embedding> <InputDim> 1 <OutputDim> 50 <VocabularySize> $1 <ParamStddev> 0.3 <LearnRateCoef> 1000
<Blstm> <InputDim> 50 <OutputDim> 256
<AffineTransform> <InputDim> 256 <OutputDim> 2 <BiasMean> 0 <BiasRange> 0 <BiasLearnRateCoef> 0.1
<Softmax> <InputDim> 2 <OutputDim> 2
END
  nnet-initialize --seed="$2" exp/nnet.proto exp/init.nnet
  # Sequences of one length are batched as they come, and neighbours are from one document.
  shuffle_lines "$2" <data/train.scp >exp/train.scp
  # In the same order, so that the first batch need not wait until all targets are read.
  shuffle_lines "$2" <data/train.ali >exp/train.ali
  run_trainer exp 1 --num-streams=40 --momentum=0.9 --seed="$2" \
    --cv-features=scp:data/dev.scp --cv-targets=ark:data/dev.ali "${@:3}" \
    scp:exp/train.scp ark:exp/train.ali exp/init.nnet exp/final.nnet
}

# score [nnet-forward option...]
score() {
  begin_log scores/score.log
  mkdir scores/{baseline,blstm}
  for set in dev test; do
    awk -f "$recipe/local/baseline.awk" text/train "text/$set" >"scores/baseline/$set"
    # A word's score is the second column: the posterior of an end.
    nnet-forward "$@" exp/final.nnet "scp:data/$set.scp" ark,t:- |
      awk '$2 != "[" { print $2 }' >"scores/blstm/$set"
  done
  for tagger in baseline blstm; do
    "$recipe/local/score.sh" text "scores/$tagger" >"scores/$tagger/result"
  done
  end_log
}

sources=(${text:+"$(realpath "$text")"})
enter_work_folder "$work"

if [[ -z $text ]]; then
  run_stage 0 "download" download -- \
    "$steps/download-packages.sh" --instead=--text download perl-doc '^python3\.[0-9]+-doc$'
  sources=("$PWD/download")
fi

run_stage 1 "text" text "${sources[@]}" -- "$recipe/local/prepare-text.sh" text "${sources[@]}"

run_stage 2 "word ids" data text -- \
  "$recipe/local/make-ids.sh" "$vocabulary_size" "$length" text data

run_stage 3 "training" exp data -- \
  train "$vocabulary_size" "$seed" "${train_options[@]}" "${device_options[@]}"

run_stage 4 "scoring" scores exp/final.nnet data text -- score "${device_options[@]}"

print_stage_times
repeat_warnings
for set in dev test; do
  for tagger in baseline blstm; do
    printf '%-8s %s\n' "$tagger" "$(grep "^$set" "scores/$tagger/result")"
  done
done
