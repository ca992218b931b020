# shellcheck shell=bash
# Stages that can be resumed. A recipe sources this after common.sh.
#
# Each stage owns one folder, with a file .stage in it. That file says how the folder is made, and
# whether it is finished. A finished stage is skipped while this still holds. One that was cut off
# starts again, but keeps its folder `checkpoints` and its `train.log`.

first_stage_to_redo=

# Has the stage with this number, and all later ones, run even if they are finished.
redo_from_stage() {
  if [[ -z $first_stage_to_redo ]] || (($1 < first_stage_to_redo)); then
    first_stage_to_redo=$1
  fi
}

# Sizes and times stand in for the contents, which may be hours of audio, in more files than one
# command can take.
describe_files() {
  (($# == 0)) || printf '%s\0' "$@" |
    xargs -0 sh -c 'find -L "$@" -type f -printf "%p %s %T@\n"' sh | sort | cksum
}

# clear_stage_folder FOLDER KEPT...
# Removes all but .stage and the entries KEPT.
clear_stage_folder() {
  local name others=()
  for name in .stage "${@:2}"; do others+=(! -name "$name"); done
  find "$1/" -mindepth 1 -maxdepth 1 "${others[@]}" -exec rm -rf {} +
}

# run_stage NUMBER TITLE FOLDER [INPUT...] -- COMMAND...
# Runs the command to fill the folder from the input files and folders. The stage's settings are
# the command's words and, if it is a function, its body: pass every variable as an argument.
run_stage() {
  local number=$1 title=$2 folder=$3 inputs=() record found=
  shift 3
  while [[ $1 != -- ]]; do
    inputs+=("$1")
    shift
  done
  shift
  record=$(
    echo "${@@Q}"
    declare -f "$1" || true
    describe_files "${inputs[@]}"
  )

  [[ ! -e $folder/.stage ]] || found=$(<"$folder/.stage")
  if [[ $found == "$record" ]] && ((number < ${first_stage_to_redo:-number + 1})); then
    echo "Stage $number: $title (already done)" >&2
    return
  fi
  redo_from_stage "$number"
  echo "Stage $number: $title" >&2
  mkdir -p "$folder"
  [[ -e $folder/.stage || -z $(ls -A "$folder") ]] ||
    die "$(realpath "$folder") was not made by this recipe; move it, or choose another work folder"
  if [[ $found == "unfinished: $record" ]]; then
    clear_stage_folder "$folder" checkpoints train.log
  else
    [[ ! -d $folder/checkpoints ]] || echo "  Its settings or inputs are new, so its checkpoints go" >&2
    : >"$folder/.stage"
    clear_stage_folder "$folder"
    echo "unfinished: $record" >"$folder/.stage"
  fi
  "$@"
  echo "$record" >"$folder/.stage"
}
