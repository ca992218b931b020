# shellcheck shell=bash
# What a recipe does under --init. recipe.sh sources this.
#
# The recogniser decides the features, the HMMs and the network. The recipe gives the data, the
# lexicon and the language model.

declare steps init ivectors noise_dir reverb_dir ranks seed adapt

start_folder=$PWD

# Sets what choose_model sets for a new network.
# shellcheck disable=SC2034 # run_recipe reads them
choose_tuning() {
  require_recogniser "$init"
  init=$(realpath -- "$init") model=tuned
  normalisation=$(recogniser_fact "$init" normalisation)
  train_options=(--optimizer=adamw --learn-rate=0.0003 --lr-schedule=cosine --warmup-steps=20 --max-iters=8)
  # I-vectors are of the audio as it is, so with them nothing is augmented.
  if has_ivectors "$init"; then
    [[ -e $ivectors/ivector_online.scp && -e $ivectors/ivector_period ]] ||
      die "$init takes i-vectors, so give --ivectors a folder from Kaldi's extract_ivectors_online.sh"
    require_same_extractor "$init/ivector" "$ivectors"
    [[ -z $noise_dir$reverb_dir ]] || die "--ivectors takes no --noise-dir or --reverb-dir"
  else
    [[ -z $ivectors ]] || die "$init takes no i-vectors"
    train_options+=(--freq-masks=1 --freq-mask-width=6 --time-masks=1 --time-mask-width=8)
  fi
  ! has_biphones "$init" || train_options+=(--num-streams=32)
  case $(recogniser_fact "$init" criterion) in
    lfmmi) train_options+=(--boost=0.15 --alignment-tolerance=4) ;;
    ctc) train_options+=(--clip-norm=1) ;;
  esac
}

# Overrides the recipe's settings with the recogniser's.
# shellcheck disable=SC2034 # run_recipe reads them
adopt_recogniser() {
  [[ $init != "$PWD"/recogniser/tuned ]] || die "this run would replace $init; choose another --work"
  mapfile -t fbank_options < <(read_text "$init/fbank.conf" | grep -v '^--allow-downsample')
  fbank_options+=(--allow-downsample)
  [[ -z $ivectors ]] || speeds=1
  if is_ctc "$init"; then graph_options=(); else silence_phone=$(recogniser_fact "$init" silence-phone); fi
  if has_biphones "$init"; then
    ((${adapt:-0} == 0)) || die "$init has LF-MMI's HMMs, and so takes no --adapt"
    adapt_rounds=0
  fi
}

keeps_lexicon() { cmp -s {"$init",data}/lexicon.txt; }
keeps_grammar() { keeps_lexicon && zcmp -s "$init/lm.arpa.gz" data/lm.arpa; }

# A lexicon may have a word for the pause, so the graph's options go with it.
adopt_graph_options() {
  if ((${#graph_options[@]} == 0)) && keeps_lexicon; then
    mapfile -t graph_options < <(read_text "$init/graph.conf" | grep -o '^--[^ #]*')
  fi
}

# The sweep starts around the recogniser's weights. While they suit the grammar, a very small dev set
# more often spoils them than betters them.
adopt_weights() {
  local words fewest_words=200
  scales=$(config_value "$init/decode.conf" acoustic-scale 1)
  penalties=$(config_value "$init/decode.conf" word-ins-penalty 0)
  words=$(awk '{ words += NF - 1 } END { print words }' data/dev/text)
  if ((words < fewest_words)) && keeps_grammar; then
    echo "  The acoustic scale and word penalty stay, since dev has $words words and tuning needs $fewest_words" >&2
  else
    scales=$(awk -v scale="$scales" 'BEGIN { printf "%.3g %.3g %.3g", scale / 1.25, scale, scale * 1.25 }')
    penalties=$(awk -v penalty="$penalties" 'BEGIN { print penalty - 1, penalty, penalty + 1 }')
  fi
}

# A model can learn to do without its high frequencies, so audio at a lower rate is upsampled.
check_tuning_data() {
  local log
  is_trained || check_phones "$init" data/lexicon.txt
  # One frame a second is enough to learn of every recording's rate.
  log=$(sort -u data/{train,dev,test}/wav.scp |
    compute-fbank-feats --config=<(printf '%s\n' "${fbank_options[@]}") --frame-shift=1000 \
      scp:- ark:/dev/null 2>&1) || true
  [[ $log == *'resample with --allow-upsample'* ]] || return 0
  echo "  The audio has a lower rate than the recogniser, so it is upsampled" >&2
  fbank_options+=(--allow-upsample)
}

# add_ivectors DATA
# Kaldi's scripts write paths from where they ran, which is taken to be where the recipe started.
add_ivectors() {
  cp "$ivectors/ivector_period" "$1"
  read_text "$ivectors/ivector_online.scp" |
    START=$start_folder awk '{ key = $1; sub(/^[^ \t]+[ \t]+/, ""); print key, (/^\// ? "" : ENVIRON["START"] "/") $0 }' \
      >"$1/ivector_online.scp"
}

# Runs stages 5 and 6, and sets `units`, `graph` and `mixtures`.
# shellcheck disable=SC2034 # run_recipe reads them
tune_model() {
  units=exp/tuning-targets graph=graph-tuned mixtures=$init
  [[ -n $ivectors ]] || add_distortions
  run_lexicon_stage 5 "targets" $units "$init"/final.* data-fbank/{train,dev} -- \
    "$steps/make-tuning-targets.sh" "$init" $units/lexicon.txt data-fbank $units "${graph_options[@]}"
  run_stage 6 "training" exp/tuned "$init"/final.* data-fbank/{train,dev} $units -- \
    "$steps/tune-nnet.sh" --ranks "$ranks" --seed "$seed" "$init" data-fbank $units exp/tuned "${train_options[@]}"
}
