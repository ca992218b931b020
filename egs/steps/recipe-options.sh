# shellcheck shell=bash
# The command line of the recipes from audio to words. recipe.sh sources this.
# shellcheck disable=SC2034 # run_recipe reads the options

declare default_model

print_help() {
  sed -n '1d; /^#/!q; s/^# \?//p' "$0"
  cat <<END
  --work DIR     where everything is written (default: work beside this script, or if that is
                 installed, ./work/RECIPE)
  --stage N      redo stage N and the later ones, even if they are finished
  --fresh        redo everything but the download
  --model NAME   dnn, lstm, blstm; ctc, a BLSTM without alignments; tdnnf, a TDNN-F that is trained by
                 LF-MMI; tdnnf-wide, a larger one with more context; or tdnnf-xent, which is trained by
                 cross-entropy (default: $default_model)
  --normalisation X
                 of the features: speaker, by each one's mean and variance; speaker-mean, by the mean
                 alone; or fixed, by train's statistics (default: fixed for tdnnf and tdnnf-xent,
                 speaker-mean for tdnnf-wide, or else speaker)
  --init RECOGNISER
                 fine-tune that recogniser's network, and make recogniser/tuned; in place of those two
  --ivectors DIR for --init with a model that takes them: Kaldi's online i-vectors of all utterances
  --adapt N      then adapt the network to each speaker of dev and test, in N rounds; 0 for none
  --noise-dir DIR, --reverb-dir DIR
                 train also on a copy with noise and reverberation from these folders of audio
  --jobs N       for features, alignment and decoding (default: the number of cores)
  --cmd COMMAND  starts those jobs, as Kaldi's run.pl or slurm.pl does (default: run them here)
  --threads N    for training on the CPU; no more than the free cores (default: all)
  --ranks N      for training, started by \$DOPPIO_MPIRUN (default: mpirun --bind-to none)
  --parallel X   how they work together: sync (the default), bmuf or average
  --use-gpu X    for training: auto, yes, no, optional or wait. Unless it is no, decoding here takes
                 a free GPU too
  --precision X  for training: fp32, tf32 or mixed
  --seed N       for the first weights and the order of the data (default: 777)

Run it again to resume: finished stages are skipped.
Stages: 0 download, 1 data, 2 lexicon, 3 features, 4 flat start, 5 tied states, 6 training,
7 graph, 8 decoding, 9 adapting, 10 rescoring. Stage 5 makes the labels for ctc, and the targets
under --init, which has no stage 4. A changed lexicon redoes the graph and the decoding; add --stage 4
to train with it too.
END
}

# parse_recipe_options "NAME..." WORD...
# The names are those of the recipe's own options.
parse_recipe_options() {
  corpus='' work=$(default_work) stage='' fresh=false model='' init='' ivectors=''
  jobs=${DOPPIO_JOBS:-$(nproc)} cmd=${DOPPIO_CMD:-} use_gpu='' precision=${DOPPIO_PRECISION:-}
  normalisation='' noise_dir='' reverb_dir='' seed=777 adapt='' ranks=1 parallel='' threads=${OMP_NUM_THREADS:-}
  parse_options "$1 corpus work stage fresh model init ivectors normalisation adapt noise-dir reverb-dir jobs cmd threads ranks parallel use-gpu precision seed" "${@:2}"
  no_more_arguments
  [[ -z $init || -z $model$normalisation ]] || die "--init keeps the recogniser's network, so it takes no --model or --normalisation"
  [[ -n $init || -z $ivectors ]] || die "--ivectors needs --init"
  [[ -n $init ]] || : "${model:=$default_model}"
  [[ $stage =~ ^([0-9]|10)?$ ]] || die "--stage must be 0 to 10, not '$stage'"
  [[ $adapt =~ ^(0|[1-9][0-9]?)?$ ]] || die "--adapt must be 0 to 99, not '$adapt'"
  ! is_tdnnf || [[ ${adapt:-0} == 0 ]] || die "--model $model takes no --adapt"
  check_ranks "$ranks"
  [[ $seed =~ ^[0-9]{1,9}$ ]] || die "--seed must be a number of up to nine digits, not '$seed'"
  [[ $threads =~ ^([1-9][0-9]{0,3})?$ ]] || die "--threads must be 1 to 9999, not '$threads'"
  [[ -x $DOPPIO_BIN/nnet-train ]] || die "$DOPPIO_BIN has no nnet-train; run make, or set DOPPIO_BIN"
  local name
  for name in noise_dir reverb_dir ivectors; do
    [[ -n ${!name} ]] || continue
    [[ -d ${!name} ]] || die "--${name/_/-}: ${!name} is not a folder"
    printf -v "$name" %s "$(realpath -- "${!name}")"
  done
  if [[ -n $init ]]; then choose_tuning; else choose_model; fi

  # The jobs start in the work folder. These settings change no result, so no stage records them.
  local launcher=${cmd%% *}
  [[ -z $cmd ]] || command -v "$launcher" >/dev/null || die "--cmd: can't run '$launcher'"
  [[ $launcher != */* ]] || cmd=$(realpath -s "$launcher")${cmd#"$launcher"}
  export DOPPIO_JOBS=$jobs DOPPIO_CMD=$cmd ${threads:+"OMP_NUM_THREADS=$threads"}
  if $fresh; then redo_from_stage 1; fi
  if [[ -n $stage ]]; then redo_from_stage "$stage"; fi
}
