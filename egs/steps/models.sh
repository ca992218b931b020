# shellcheck shell=bash
# Features, models and recognisers, as the steps keep them in folders. common.sh sources this.

declare log_file

# normalised_feats DATA [SCP [NORM_VARS]]
# Prints an rspecifier for a data directory's features, or those that SCP lists, with zero mean for each
# speaker, and unit variance unless NORM_VARS is false. The pipe's messages go to the log of begin_log,
# if there is one.
normalised_feats() {
  local data=$1 scp=${2:-$1/feats.scp}
  echo "ark:apply-cmvn --norm-vars=${3:-true}" \
    "$(quote "--utt2spk=ark:$data/utt2spk" "scp:$data/cmvn.scp" "scp:$scp")" \
    "ark:- ${log_file:+2>>$(quote "$log_file")} |"
}

check_normalisation() {
  [[ $1 == @(speaker|speaker-mean|fixed) ]] ||
    die "the normalisation must be speaker, speaker-mean or fixed, not '$1'"
}

# model_setting MODEL NAME DEFAULT
# A model without the file final.conf has the defaults.
model_setting() { config_value "$1/final.conf" "$2" "$3"; }

has_ivectors() { [[ $(model_setting "$1" has-ivectors false) == true ]]; }

# model_feats MODEL DATA [SCP]
# Prints an rspecifier for the features as the model takes them. For i-vectors, DATA needs Kaldi's
# files ivector_online.scp and ivector_period.
model_feats() {
  local feats
  case $(model_setting "$1" normalisation speaker) in
    fixed) feats=scp:${3:-$2/feats.scp} ;;
    speaker-mean) feats=$(normalised_feats "$2" "${3:-}" false) ;;
    *) feats=$(normalised_feats "${@:2}") ;;
  esac
  ! has_ivectors "$1" || feats="ark:append-ivectors --quiet --online-ivector-period=$(<"$2/ivector_period") $(
    quote "$feats" "scp:$2/ivector_online.scp"
  ) ark:- |"
  echo "$feats"
}

# sample_utterances DATA FRAMES SEED
# Prints lines of feats.scp in random order, until they have so many frames.
sample_utterances() {
  shuffle_lines "$3" <"$1/feats.scp" | awk -v left="$2" '
    FNR == NR { frames[$1] = $2; next }
    left > 0 { print; left -= frames[$1] }' "$1/utt2num_frames" -
}

# make_transform FEATURES FIRST LAST OUT
# Writes a feature transform that joins the frames at the offsets FIRST to LAST, and gives each value
# zero mean and unit variance. Prints their number.
make_transform() {
  local dim width
  dim=$(feat-to-dim "$1" -)
  width=$((dim * ($3 - $2 + 1)))
  echo "<Splice> <InputDim> $dim <OutputDim> $width <BuildVector> $2:$3 </BuildVector>" |
    nnet-initialize - "$4.splice"
  nnet-forward "$4.splice" "$1" ark:- |
    compute-cmvn-stats ark:- - |
    cmvn-to-nnet - - |
    nnet-concat "$4.splice" - "$4"
  rm "$4.splice"
  echo "$width"
}

# config_value FILE FLAG DEFAULT
# Prints what a --config file, which need not exist, gives the flag.
config_value() {
  local config=$1
  [[ -e $config ]] || config=/dev/null
  awk -F = -v flag="--$2" -v value="$3" '
    { gsub(/_/, "-", $1) } $1 == flag { value = $2 } END { print value }' <"$config"
}

# score_seconds MODEL DATA
# Prints the time from one of write_scores's rows to the next.
score_seconds() {
  local factor=1
  [[ $(config_value "$1/forward.conf" repeat-frames false) == true ]] ||
    factor=$(config_value "$1/forward.conf" frame-subsampling-factor 1)
  awk -v ms="$(config_value "$2/fbank.conf" frame-shift 10)" "BEGIN { print $factor * ms / 1000 }"
}

# run_model MODEL OPTION... FEATURES OUTPUT
# Runs the network of a folder from train-nnet.sh.
run_model() {
  local config=()
  [[ ! -e $1/forward.conf ]] || config=(--config="$1/forward.conf")
  nnet-forward "${config[@]}" --feature-transform="$1/final.feature_transform" "${@:2:$#-3}" \
    "$1/final.nnet" "${@: -2}"
}

# estimate_priors MODEL FEATURES
# Writes final.counts from the network's own mean posteriors. With an alignment's counts, a state that
# it has just lost would be far too cheap next time, and passes of realignment would swing to and fro.
estimate_priors() {
  run_model "$1" "$2" ark:- |
    compute-cmvn-stats --binary=false ark:- - |
    awk 'NR == 2 { $NF = "]"; print "[", $0 }' >"$1/final.counts"
}

# run_trainer OUT RANKS ARGUMENT...
# Runs nnet-train with its log, profile and checkpoints in OUT. The checkpoints outlive it under
# another name, so that more iterations can go on from there.
run_trainer() {
  local out=$1 earlier=$1/earlier-checkpoints mpirun=() options=()
  (($2 == 1)) || read -ra mpirun <<<"${DOPPIO_MPIRUN:-mpirun --bind-to none} -n $2"
  [[ ! -d $earlier ]] || options=(--continue-from="$earlier")
  "${mpirun[@]}" "$DOPPIO_BIN/nnet-train" --checkpoint-dir="$out/checkpoints" "${options[@]}" \
    --profile-json="$out/profile.jsonl" --log-file="$out/train.log" --quiet --cache-size=auto "${@:3}"
  first_warnings "$out/train.log" | keep_warnings >/dev/null
  rm -rf "$earlier"
  mv "$out/checkpoints" "$earlier"
}

# For a network with LF-MMI's two heads.
# shellcheck disable=SC2034 # for the steps
lfmmi_objective='output=lfmmi,output-xent=0.3*xent'

# is_ctc MODEL
is_ctc() { [[ $(sed -n '2s/ .*//p' "$1/final.hmm") == ctc ]]; }

# has_biphones MODEL
# Whether its HMMs are LF-MMI's, which take a frame every 30 ms.
has_biphones() { [[ $(sed -n '2s/ .*//p' "$1/final.hmm") == phone ]]; }

# write_scores MODEL DATA SCP WSPECIFIER [OPTION...]
# What a search needs for the features that SCP lists: LF-MMI's outputs, CTC's log posteriors, or
# else those less the log priors.
write_scores() {
  local options=(--no-softmax=true --class-frame-counts="$1/final.counts")
  ! is_ctc "$1" || options=(--no-softmax=true)
  [[ $(model_setting "$1" scores posteriors) != likelihoods ]] || options=()
  run_model "$1" --num-threads=0 "${options[@]}" "${@:5}" "$(model_feats "$1" "$2" "$3")" "$4"
}
