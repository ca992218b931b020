# shellcheck shell=bash
# The first thing that recipes and steps source: the programs, options, logs and errors.

set -euo pipefail
shopt -s inherit_errexit nullglob

steps=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=../path.sh
source "$steps/../path.sh"

die() {
  echo "${0##*/}: error: $*" >&2
  exit 1
}

# Prints the comment at the top of the running script.
print_help() {
  sed -n '1d; /^#/!q; s/^# \?//p' "$0"
}

# parse_options "NAME..." WORD...
# Stores `--some-name VALUE` or `--some-name=VALUE` in $some_name, and the words after the options
# in the array `arguments`. An option whose default is `false` takes no value.
parse_options() {
  local known=" $1 " switches=" " name variable
  for name in $1; do
    variable=${name//-/_}
    [[ ${!variable} != false ]] || switches+="$name "
  done
  shift
  while [[ ${1:-} == --* ]]; do
    name=${1%%=*}
    name=${name#--}
    variable=${name//-/_}
    if [[ $name == help ]]; then
      print_help
      exit 0
    elif [[ $known != *" $name "* ]]; then
      die "unknown option --$name; --help lists the options"
    elif [[ $switches == *" $name "* ]]; then
      [[ $1 != *=* ]] || die "--$name takes no value"
      printf -v "$variable" true
    elif [[ $1 == *=* ]]; then
      printf -v "$variable" %s "${1#*=}"
    else
      [[ ${2---} != --* ]] || die "--$name needs a value"
      printf -v "$variable" %s "$2"
      shift
    fi
    shift
  done
  arguments=("$@")
}

# take_arguments NAME...
# Moves the first of `arguments` into the named variables, leaving the rest.
take_arguments() {
  ((${#arguments[@]} >= $#)) || die "expected the arguments ${*^^}; see --help"
  local name
  for name; do
    printf -v "$name" %s "${arguments[0]}"
    arguments=("${arguments[@]:1}")
  done
}

no_more_arguments() {
  ((${#arguments[@]} == 0)) || die "unexpected argument '${arguments[0]}'; see --help"
}

# Prints where the running recipe works without --work: beside it, unless it is installed.
default_work() {
  local folder
  folder=$(dirname "$(realpath "$0")")
  if [[ $folder == */share/doppio/egs/* ]]; then echo "$PWD/work/${folder##*/}"; else echo "$folder/work"; fi
}

check_ranks() { [[ $1 =~ ^[1-9][0-9]{0,3}$ ]] || die "--ranks must be 1 to 9999, not '$1'"; }

# begin_log FILE
# Sends stderr to the file until end_log or the script's end. The user then sees its warnings, or
# after a failure its last lines.
begin_log() {
  log_file=$1
  : >"$log_file"
  exec 3>&2 2>>"$log_file"
  trap 'if (($? == 0)); then end_log; else show_failure >&3; fi' EXIT
}

end_log() {
  trap - EXIT
  exec 2>&3 3>&-
  show_warnings "$log_file"
}

show_failure() {
  tail -n 8 "$log_file"
  echo "${0##*/} failed; see $(realpath -- "$log_file")"
}

# show_warnings LOG
show_warnings() {
  awk '/^WARNING/ && !seen[$0]++ && ++count <= 3
    END { if (count > 3) print "  and", count - 3, "more warnings in", FILENAME }' "$1" >&2
}

# Prints words as the shell of a pipe in a specifier must be given them.
quote() {
  local word quoted=()
  for word; do quoted+=("'${word//\'/\'\\\'\'}'"); done
  printf %s "${quoted[*]}"
}

# read_text FILE...
# Prints files that people made without byte order marks, CRs, blank lines or outer spaces. Refuses
# what the programs refuse.
read_text() {
  local file
  for file; do
    ! grep -qaP '\x00' "$file" || die "$file is not text in UTF-8; is it in UTF-16, or compressed?"
    ! grep -qaP '\r\s*\S' "$file" ||
      die "$file: a line ends in a carriage return alone; convert it with tr '\\r' '\\n'"
    sed 's/^\xef\xbb\xbf//; s/^[[:space:]]*//; s/[[:space:]]*$//; /^$/d' "$file" | awk 1
  done
}

# shuffle_lines SEED
# Sorts lines by Park and Miller's random numbers; awk's rand() differs from one awk to the next.
shuffle_lines() {
  awk -v seed="$1" '
    BEGIN { modulus = 2147483647; state = seed % (modulus - 1) + 1 }
    { state = state * 48271 % modulus; printf "%d %s\n", state, $0 }' | sort -n | cut -d ' ' -f 2-
}

# normalised_feats DATA [SCP]
# Prints an rspecifier for a data directory's features, or those that SCP lists, with zero mean and
# unit variance for each speaker. The pipe's messages go to the log of begin_log, if there is one.
normalised_feats() {
  local data=$1 scp=${2:-$1/feats.scp}
  echo "ark:apply-cmvn --norm-vars=true" \
    "$(quote "--utt2spk=ark:$data/utt2spk" "scp:$data/cmvn.scp" "scp:$scp")" \
    "ark:- ${log_file:+2>>$(quote "$log_file")} |"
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

# The first line of a recogniser's file `version`. Raise the number when its files change in meaning.
recogniser_format=(doppio-recogniser 1)

# mark_recogniser FOLDER
mark_recogniser() { echo "${recogniser_format[*]}" >"$1/version"; }

# require_recogniser FOLDER
require_recogniser() {
  local name='' version='' file
  [[ ! -f $1/version ]] || read -r name version <"$1/version" || true
  [[ $name == "${recogniser_format[0]}" ]] ||
    die "$1 is no recogniser: a recipe leaves one in WORK/recogniser/dnn"
  [[ $version == "${recogniser_format[1]}" ]] ||
    die "$1 is a recogniser of version $version, but this release reads version ${recogniser_format[1]}"
  for file in decode.conf train.cmvn; do
    [[ -e $1/$file ]] || die "the recogniser $1 has no $file"
  done
}

# is_ctc MODEL
is_ctc() { [[ $(sed -n '2s/ .*//p' "$1/final.hmm") == ctc ]]; }

# write_scores MODEL DATA SCP WSPECIFIER
# What a search needs for the features that SCP lists: log posteriors, less the log priors that all
# models but CTC's have.
write_scores() {
  local priors=(--class-frame-counts="$1/final.counts")
  ! is_ctc "$1" || priors=()
  run_model "$1" --no-softmax=true "${priors[@]}" "$(normalised_feats "$2" "$3")" "$4"
}
