# shellcheck shell=bash
# The networks that --model chooses among, and how each is trained. recipe.sh sources this.
# shellcheck disable=SC2034 # these are the recipe's settings

declare model

# repeat COUNT LAYERS
repeat() {
  local i list=$2
  for ((i = 1; i < $1; ++i)); do list+=,$2; done
  echo "$list"
}

is_tdnnf() { [[ $model == tdnnf* ]]; }
is_lfmmi() { [[ $model == @(tdnnf|tdnnf-wide) ]]; }

# Sets the network's input, layers and training for --model.
choose_model() {
  train_options=(--lr-schedule=cosine --warmup-steps=200)
  is_tdnnf || train_options=(--optimizer=adamw --weight-decay=0.1 "${train_options[@]}")
  case $model in
    tdnnf-wide) : "${normalisation:=speaker-mean}" ;;
    tdnnf*) : "${normalisation:=fixed}" ;;
    *) : "${normalisation:=speaker}" ;;
  esac
  case $model in
    dnn)
      input_options=(--context 5)
      layers=$(repeat 3 relu:384,layernorm,dropout:0.2)
      train_options+=(--learn-rate=0.002 --max-iters=12 --randomizer-size=1000000)
      ;;
    lstm)
      input_options=(--context 2 --delay 4 --stride 2)
      layers=$(repeat 2 lstm:256/128,layernorm,dropout:0.2)
      train_options+=(--learn-rate=0.002 --max-iters=25 --num-streams=20)
      ;;
    blstm)
      input_options=(--context 1 --stride 2)
      layers=$(repeat 3 blstm:192/96,layernorm,dropout:0.2)
      train_options+=(--learn-rate=0.003 --max-iters=40 --num-streams=8 --freq-masks=1
        --freq-mask-width=6 --time-masks=1 --time-mask-width=8)
      ;;
    tdnnf | tdnnf-wide | tdnnf-xent)
      input_options=(--context 0 --stride 3)
      layers=auto head=auto
      train_options+=(--optimizer=muon --learn-rate=0.002 --freq-masks=2 --freq-mask-width=9
        --time-masks=3 --time-mask-width=15)
      if is_lfmmi; then
        scales='1.15 1.3 1.5' penalties='0.6 1.2 1.8 2.4 3'
        train_options+=(--boost=0.15 --alignment-tolerance=4)
      else
        scales='0.5 0.7 1' penalties='0 1 2'
        train_options+=(--max-iters=20)
      fi
      ;;
    ctc)
      input_options=(--context 2 --stride 3)
      layers=$(repeat 3 blstm:128/64,layernorm,dropout:0.2)
      train_options+=(--learn-rate=0.003 --max-iters=40 --num-streams=8 --clip-norm=1 --freq-masks=1
        --freq-mask-width=6 --time-masks=1 --time-mask-width=8)
      scales='0.5 1 2'
      ;;
    *) die "unknown model '$model'; --help lists the models" ;;
  esac
}

# Gives the network new rooms and microphones. They need log energies, which a speaker's variance would
# rescale. With fixed statistics, it must learn to ignore more of a microphone. The options come first,
# so that a recipe's own replace them.
add_distortions() {
  local options
  case $normalisation in
    speaker) return ;;
    speaker-mean) options=(--channel-db=4) ;;
    fixed) options=(--channel-db=8) ;;
  esac
  ! is_tdnnf || options+=(--drift-db=7 --reverb-probability=0.5 --noise-probability=0.5)
  train_options=("${options[@]}" "${train_options[@]}")
}

# all_layers OUTPUTS
all_layers() {
  local prefinal=${head:+$head,}
  if is_lfmmi; then
    echo "$layers,head:output,${prefinal}linear:$1,head:output-xent,${prefinal}softmax:$1"
  else
    echo "$layers,${prefinal}softmax:$1"
  fi
}
