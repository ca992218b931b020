# shellcheck shell=bash
# Keeps scripts from destroying their inputs, earlier results or each other's work. common.sh
# sources this.

# lock_folder FOLDER
# Makes the folder, and keeps other scripts out until this one and all that it starts have ended.
lock_folder() {
  local lock descriptor status=0
  mkdir -p "$1"
  lock=$(realpath -- "$1")/.lock
  [[ $'\n'${DOPPIO_LOCKS:-} != *$'\n'"$lock"$'\n'* ]] || return 0
  exec {descriptor}>>"$lock"
  # Any other status is from a file system without locks, which flock has then said.
  flock --nonblock --conflict-exit-code 99 "$descriptor" || status=$?
  ((status != 99)) || die "${lock%/*} is in use by $(<"$lock"); wait for that, or use another folder"
  echo "${0##*/}, process $$ on $HOSTNAME" >"$lock"
  export DOPPIO_LOCKS=${DOPPIO_LOCKS:-}$lock$'\n'
}

# require_apart OUTPUT INPUT...
# Refuses an output that is one of the inputs, under any name, or a folder that holds one.
require_apart() {
  local input
  [[ -e $1 ]] && (($# > 1)) || return 0
  for input in "${@:2}"; do
    [[ ! $1 -ef $input ]] || die "writing $1 would destroy the input $input"
  done
  [[ -d $1 ]] || return 0
  input=$(printf '%s\0' "${@:2}" | xargs -0 realpath -m -- |
    FOLDER=$(realpath -- "$1")/ awk 'index($0, ENVIRON["FOLDER"]) == 1 && !found++')
  [[ -z $input ]] || die "writing $1 would destroy the input $input"
}

# require_own_folder OUT LOG
# For steps whose OUT must be new, empty, or from an earlier run, which left that log.
require_own_folder() {
  [[ ! -d $1 || -e $1/$2 || -z $(ls "$1") ]] || die "$1 is not empty, and this script did not make it; choose another OUT"
}

# refuse_data_directory OUT
# For steps that write recognised words to OUT/text.
refuse_data_directory() {
  [[ ! -e $1/text || (! -e $1/utt2spk && ! -e $1/wav.scp && ! -e $1/feats.scp) ]] ||
    die "OUT would overwrite the transcripts in $1/text"
}

# claim_output OUT PATTERN... -- INPUT...
# Locks the folder of a step, and sets aside the entries that the step writes anew. They come back
# unless it reaches commit_output, so a failure leaves no mixture of old and new.
claim_output() {
  local entry
  claimed_folder=$1 claimed_patterns=()
  shift
  while [[ $1 != -- ]]; do
    claimed_patterns+=("$1")
    shift
  done
  lock_folder "$claimed_folder"
  restore_output 1 # after a step that was killed
  list_claimed
  for entry in "${claimed[@]}"; do require_apart "$entry" "${@:2}"; done
  ((${#claimed[@]} > 0)) || return 0
  mkdir "$claimed_folder/.previous"
  mv "${claimed[@]}" "$claimed_folder/.previous"
  at_exit restore_output
}

commit_output() {
  not_at_exit restore_output
  [[ -d $claimed_folder/.previous ]] || return 0
  mv "$claimed_folder/.previous" "$claimed_folder/.replaced"
  rm -rf "$claimed_folder/.replaced"
}

# Fills the array `claimed` with the entries that exist.
list_claimed() {
  local pattern entry
  claimed=()
  for pattern in "${claimed_patterns[@]}"; do
    for entry in "$claimed_folder"/$pattern; do [[ ! -e $entry ]] || claimed+=("$entry"); done
  done
}

# restore_output STATUS
# Under a signal the status is 0, and programs may still be writing. The next claim then restores.
restore_output() {
  (($1 != 0)) && [[ -d $claimed_folder/.previous ]] || return 0
  list_claimed
  rm -rf "${claimed[@]}"
  find "$claimed_folder/.previous" -mindepth 1 -maxdepth 1 -exec mv -t "$claimed_folder" {} +
  rmdir "$claimed_folder/.previous"
}
