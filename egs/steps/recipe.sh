# shellcheck shell=bash
# What the recipes from audio to words have in common: their settings and stages.
#
# A recipe sources this, calls parse_recipe_options, changes the settings that it wants to, defines
# these functions, and calls run_recipe.
#
#   download OUT ...             unpacks the corpus, if it has a public home; it also gets the words
#                                of `download_options`
#   prepare_data CORPUS OUT ...  writes the data directories train, dev and test, lexicon.txt and
#                                lm.arpa; perhaps add-words.txt for make-graph, and large.arpa to
#                                rescore with. It also gets the words of `data_options`.
#   find_sources CORPUS          adds to `sources` and `data_options`; only if stage 1 reads more
#                                than the corpus's entries
#   check_corpus CORPUS          refuses a corpus that it would misread; if it has such a need

# shellcheck source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=stages.sh
source "$steps/stages.sh"
# shellcheck source=networks.sh
source "$steps/networks.sh"
# shellcheck source=tdnnf.sh
source "$steps/tdnnf.sh"
# shellcheck source=fine-tuning.sh
source "$steps/fine-tuning.sh"
# shellcheck source=../steps/recipe-options.sh
source "$steps/recipe-options.sh"
# shellcheck source=../steps/recipe-results.sh
source "$steps/recipe-results.sh"

default_model=dnn                  # set this one before parse_recipe_options
corpus_entries=()                  # by which the corpus's folder is known
optional_entries=()                # what else stage 1 reads there
download_options=()                # for download
data_options=()                    # for prepare_data
fbank_options=(--num-mel-bins=40)  # for compute-fbank-feats
speeds='0.9 1 1.1'                 # of the copies of train
silence_phone=SIL                  # the lexicon need not use it
graph_options=()                   # for make-graph and the aligners, except under ctc
pdfs=auto                          # the most tied states
scales='0.07 0.1 0.15 0.22'        # dev chooses among these weights of the scores,
penalties='0 2 4'                  # and these costs of a word
adapt_rounds=0                     # on each speaker of dev and test, unless --adapt says
unscored=                          # words that are no errors
head=                              # layers after `layers` that each output has for itself
unit=Word                          # what the error rate counts
# choose_model, in networks.sh, sets four more: layers, normalisation, input_options for
# train-nnet.sh, and train_options.

# Prints the files that these wav.scp name. What a command reads can't be known.
list_audio() {
  local place
  while read -r _ place; do
    [[ -f $place ]] || place=${place%:*} # an offset into an archive
    [[ ! -f $place ]] || echo "$place"
  done < <(awk 1 "$@") | sort -u
}

# make_features SPEEDS NOISE_DIR REVERB_DIR OPTION...
make_features() {
  for set in train dev test; do "$steps/check-data.sh" "data/$set"; done
  "$steps/make-fbank.sh" --speeds "$1" --noise-dir "$2" --reverb-dir "$3" data/train data-fbank/train "${@:4}"
  for set in dev test; do "$steps/make-fbank.sh" "data/$set" "data-fbank/$set" "${@:4}"; done
  [[ -z $ivectors ]] || for set in train dev test; do add_ivectors "data-fbank/$set"; done
}

# with_lexicon OUT SILENCE_PHONE COMMAND...
# The silence phone is an argument so that it counts among the stage's settings.
with_lexicon() {
  cp lang/lexicon.txt "$1"
  "${@:3}"
}

phones_of() { hmm-init "$1" - 2>/dev/null | sed -n '2s/ /\n/gp' | sort; }

# run_lexicon_stage NUMBER TITLE FOLDER [INPUT...] -- COMMAND...
# Runs the first stage that needs pronunciations. Its folder keeps the lexicon, and training stays
# with that copy unless the user's gets a phone for which the network has no output.
run_lexicon_stage() {
  local stage=() new=
  [[ ! -e $3/lexicon.txt ]] || new=$(comm -13 <(phones_of "$3/lexicon.txt") <(phones_of data/lexicon.txt))
  if [[ -n $new ]]; then
    echo "  The lexicon has new phones, so training starts again: ${new//$'\n'/ }" >&2
    redo_from_stage "$1"
  fi
  while [[ $1 != -- ]]; do
    stage+=("$1")
    shift
  done
  run_stage "${stage[@]}" -- with_lexicon "${stage[2]}" "$silence_phone" "${@:2}"
  cmp -s {"${stage[2]}",lang}/lexicon.txt ||
    stale_lexicon_note="The lexicon has changed since training; --stage ${stage[0]} would train with the new one."
}

# make_graph UNITS OUT OPTION...
make_graph() {
  begin_log "$2/make-graph.log"
  make-graph "${@:3}" "$1/final.hmm" data/lexicon.txt data/lm.arpa "$2/graph.fst"
  end_log
}

# decode_dev_and_test MODEL_FOLDER GRAPH OUT SCALES PENALTIES UNSCORED
decode_dev_and_test() {
  local device=optional
  [[ $use_gpu != no && -z $cmd ]] || device=no
  "$steps/decode.sh" --scales "$4" --penalties "$5" --ignore "$6" --use-gpu $device "$1" "$2" data-fbank/dev "$3/dev"
  "$steps/decode.sh" --config "$3/dev/decode.conf" --ignore "$6" --use-gpu $device "$1" "$2" data-fbank/test "$3/test"
}

# make_recogniser MODEL UNITS GRAPH MIXTURES SCALES PENALTIES UNSCORED GRAPH_OPTION...
# Under --init, MIXTURES is that recogniser.
make_recogniser() {
  local out=recogniser/$1
  cp "exp/$1"/{final.*,forward.conf} "$2"/final.* "$3/graph.fst" data-fbank/train/fbank.conf "$out"
  keep_grammar "$out" data/{lexicon.txt,lm.arpa,add-words.txt} "${@:8}"
  keep_aligner "$out" "$4"
  keep_kaldi_files "$out" "$4"
  compute-cmvn-stats --binary=false scp:data-fbank/train/feats.scp "$out/train.cmvn" 2>"$out/cmvn.log"
  decode_dev_and_test "$out" "$out/graph.fst" "$out" "${@:5:3}"
  cp "$out/dev/decode.conf" "$out"
  calibrate-confidences --quiet --log-file="$out/confidence.log" --config="$out/decode.conf" \
    --word-symbol-table="$out/dev/words.txt" "ark:$out/dev/lattices" ark:data-fbank/dev/text "$out/confidence.conf"
  mark_recogniser "$out"
  [[ ! -e $2/test.ali ]] || "$steps/score-frames.sh" "$out" data-fbank/test "$2/test.ali" "$out/test/frames"
}

# adapt_sets MODEL ROUNDS UNSCORED SEED OPTION...
adapt_sets() {
  for set in dev test; do
    "$steps/adapt.sh" --rounds "$2" --ignore "$3" --seed "$4" \
      "recogniser/$1" data/lexicon.txt "data-fbank/$set" "adapted/$1/$set" "${@:5}"
  done
}

# rescore_sets MODEL SCALES PENALTIES UNSCORED
rescore_sets() {
  local out=rescored/$1
  "$steps/rescore.sh" --scales "$2" --penalties "$3" --ignore "$4" \
    data/{lm,large}.arpa "recogniser/$1/dev" data-fbank/dev "$out/dev"
  "$steps/rescore.sh" --config "$out/dev/decode.conf" --ignore "$4" \
    data/{lm,large}.arpa "recogniser/$1/test" data-fbank/test "$out/test"
}

is_trained() { [[ -e exp/$model/final.nnet ]] && ((${first_stage_to_redo:-9} > 6)); }

# train_option NAME DEFAULT
train_option() { config_value <(printf '%s\n' "${train_options[@]}") "$@"; }

# Finds a wrong option or a missing GPU now, and not after the alignments.
check_training() {
  nnet-train "${train_options[@]}" --version >/dev/null || die "mend the options of training"
  [[ $(train_option lr-schedule auto) != cosine || $(train_option max-iters auto) != 1 ]] ||
    die "the cosine schedule needs two iterations or more; raise --max-iters, or add --lr-schedule=constant"
  # After training, the same command goes on on any machine.
  if is_trained; then return; fi
  local launcher=${DOPPIO_MPIRUN:-mpirun}
  if ((ranks > 1)); then
    command -v "${launcher%% *}" >/dev/null || die "--ranks: can't run '${launcher%% *}'"
  elif [[ $use_gpu == yes ]]; then
    begin_log check-gpu.log
    echo 'probe [ 0 ]' | nnet-forward --use-gpu=yes 'nnet-initialize net:1,softmax:2 - |' ark:- ark:/dev/null
    end_log
  fi
}

check_pdfs() {
  local least
  [[ $pdfs != auto ]] || return 0
  least=$(hmm-to-dim --print-args=false lang/mono.hmm)
  ((pdfs >= least)) ||
    die "pdfs=$pdfs is too few for the $least states of the lexicon's phones; set pdfs=auto"
}

# Runs stages 4 to 6, and sets `units`, `graph` and `mixtures`.
train_model() {
  if is_tdnnf; then
    size_tdnnf
    is_trained || estimate_cpu_training
  fi
  add_distortions

  run_lexicon_stage 4 "flat start" exp/mono data-fbank/{train,{dev,test}/text} -- \
    "$steps/flat-start.sh" --seed "$seed" lang data-fbank/train exp/mono "${graph_options[@]}"
  mixtures=exp/mixtures
  run_stage 4 "mixtures" "$mixtures" exp/mono/{final.hmm,ali,lexicon.txt} data-fbank/train -- \
    "$steps/train-mixtures.sh" exp/mono exp/mono/lexicon.txt data-fbank/train "$mixtures" "${graph_options[@]}"

  local targets=ali outputs
  units=exp/tied graph=graph
  if [[ $model == ctc ]]; then
    units=exp/labels targets=labels graph=graph-ctc graph_options=()
    input_options+=(--ctc)
    run_lexicon_stage 5 "labels" "$units" data-fbank/{train,dev}/text -- \
      "$steps/make-labels.sh" "$units/lexicon.txt" data-fbank "$units"
  else
    local aligner=exp/mono tying=("$steps/tie-states.sh") align_options=("${graph_options[@]}")
    if is_tdnnf; then
      aligner=exp/aligner units=exp/biphones graph=graph-biphones adapt_rounds=0
      tying=("$steps/tie-biphones.sh" --silence-phone "$silence_phone")
      input_options+=(--low-frame-rate)
      ! is_lfmmi || targets=num input_options+=(--lfmmi "$units/den.fst")
      # At full weight, the scores would make pauses of the closures of stops.
      align_options+=(--acoustic-scale=0.1)
      run_stage 4 "aligner" $aligner exp/mono/{final.*,lexicon.txt} data-fbank/train -- \
        "$steps/train-aligner.sh" --seed "$seed" exp/mono exp/mono/lexicon.txt data-fbank/train $aligner \
        "${align_options[@]}"
    fi
    run_stage 5 "tied states" "$units" $aligner/final.* exp/mono/lexicon.txt data-fbank -- \
      "${tying[@]}" --pdfs "$pdfs" $aligner exp/mono/lexicon.txt data-fbank "$units" "${align_options[@]}"
  fi

  outputs=$(hmm-to-dim --print-args=false "$units/final.hmm")
  local supervision=("$units"/{train,dev}."$targets")
  ! is_lfmmi || supervision+=("$units/den.fst")
  [[ $normalisation == speaker ]] || input_options+=(--normalisation "$normalisation")
  run_stage 6 "training" "exp/$model" data-fbank/{train,dev} "${supervision[@]}" -- \
    "$steps/train-nnet.sh" "${input_options[@]}" --ranks "$ranks" --seed "$seed" "$(all_layers "$outputs")" \
    data-fbank/train "$units/train.$targets" data-fbank/dev "$units/dev.$targets" "exp/$model" \
    "${train_options[@]}"
}

run_recipe() {
  # The trainer would find the two variables itself, but the stages must notice a change.
  use_gpu=${DOPPIO_USE_GPU:-$use_gpu}
  local device_options=(${use_gpu:+"--use-gpu=$use_gpu"} ${precision:+"--precision=$precision"})
  [[ -n $corpus ]] || declare -F download >/dev/null || die "--corpus is needed; see --help"
  [[ -z $corpus ]] || corpus=$("$steps/find-corpus.sh" "$corpus" "${corpus_entries[@]}")
  [[ -z $corpus ]] || ! declare -F check_corpus >/dev/null || check_corpus "$corpus"
  train_options+=("${device_options[@]}" ${parallel:+"--parallel=$parallel"})
  check_normalisation "$normalisation"
  enter_work_folder "$work"
  [[ -z $init ]] || adopt_recogniser
  check_training

  if [[ -z $corpus ]]; then
    run_stage 0 "download" download -- download download "${download_options[@]}"
    corpus=$("$steps/find-corpus.sh" download "${corpus_entries[@]}")
  fi
  local sources=() entry
  for entry in "${corpus_entries[@]}" "${optional_entries[@]}"; do
    [[ ! -e $corpus/$entry ]] || sources+=("$corpus/$entry")
  done
  ! declare -F find_sources >/dev/null || find_sources "$corpus"

  run_stage 1 "data" data "${sources[@]}" -- prepare_data "$corpus" data "${data_options[@]}"
  local grammar=(data/lexicon.txt data/lm.arpa) added_words=() large_lm=() audio
  [[ ! -e data/large.arpa ]] || large_lm=(data/large.arpa)
  [[ ! -e data/add-words.txt ]] || grammar+=(data/add-words.txt) added_words=(--add-words=data/add-words.txt)
  run_stage 2 "lexicon" lang "${grammar[@]}" "${large_lm[@]}" data/{train,dev,test}/text -- \
    "$steps/prepare-lang.sh" --silence-phone "$silence_phone" --lm data/lm.arpa "${added_words[@]}" \
    "${large_lm[@]/#/--large-lm=}" data/lexicon.txt lang data/{train,dev,test}/text
  if [[ -n $init ]]; then
    check_tuning_data
    adopt_graph_options
    adopt_weights
  elif [[ $model != ctc ]]; then
    check_pdfs
  fi
  mapfile -t audio < <(list_audio data/{train,dev,test}/wav.scp)
  run_stage 3 "features" data-fbank data/{train,dev,test} "${audio[@]}" ${noise_dir:+"$noise_dir"} \
    ${reverb_dir:+"$reverb_dir"} ${ivectors:+"$ivectors"} -- make_features "$speeds" "$noise_dir" "$reverb_dir" "${fbank_options[@]}"

  local units graph mixtures
  if [[ -n $init ]]; then tune_model; else train_model; fi
  run_stage 7 "graph" "$graph" "${grammar[@]}" "$units/final.hmm" -- \
    make_graph "$units" "$graph" "${graph_options[@]}" "${added_words[@]}"
  [[ -z $init ]] || run_stage 8 "untuned" untuned "$init"/final.* "$graph/graph.fst" data-fbank/{dev,test} -- \
    decode_dev_and_test "$init" "$graph/graph.fst" untuned "$scales" "$penalties" "$unscored"
  run_stage 8 "decoding" "recogniser/$model" "exp/$model"/{final.*,forward.conf} "$units" "$graph/graph.fst" \
    "${grammar[@]}" "$mixtures"/aligner.* data-fbank -- \
    make_recogniser "$model" "$units" "$graph" "$mixtures" "$scales" "$penalties" "$unscored" "${graph_options[@]}"
  adapt=${adapt:-$adapt_rounds}
  if ((adapt > 0)); then
    run_stage 9 "adapting" "adapted/$model" "recogniser/$model" data/lexicon.txt data-fbank/{dev,test} -- \
      adapt_sets "$model" "$adapt" "$unscored" "$seed" "${graph_options[@]}"
  fi
  if [[ -e data/large.arpa ]]; then
    run_stage 10 "rescoring" "rescored/$model" "recogniser/$model"/{dev,test} data/{lm,large}.arpa -- \
      rescore_sets "$model" "$scales" "$penalties" "$unscored"
  fi
  print_results
}
