# shellcheck shell=bash
# Stages that can be resumed. A recipe sources this after common.sh.
#
# Each stage owns one folder, with a file .stage in it. That file says how the folder is made, and
# whether it is finished. A finished stage is skipped while this still holds. One that was cut off
# starts again, but keeps its folder `checkpoints` and its `train.log`.
#
# Nothing of value goes before its replacement is finished. It waits in FOLDER.previous, and comes
# back if the stage fails. The failed attempt then waits in FOLDER.unfinished-N, to be resumed.

first_stage_to_redo=
stage_warnings=()

# enter_work_folder FOLDER
enter_work_folder() {
  lock_folder "$1"
  cd "$1" || exit
  echo "Working in $PWD" >&2
}

# Has the stage with this number, and all later ones, run even if they are finished.
redo_from_stage() {
  if [[ -z $first_stage_to_redo ]] || (($1 < first_stage_to_redo)); then
    first_stage_to_redo=$1
  fi
}

# Sizes and times stand in for the contents, which may be hours of audio, in more files than one
# command can take. Relative paths are in the work folder, whose logs and dot files are no input.
describe_files() {
  (($# == 0)) || printf '%s\0' "$@" | xargs -0 sh -c '
    find -L "$@" -type f \( -path "/*" -o ! -name "*.log" ! -name ".*" \) -printf "%p %s %T@\n"
  ' sh | sort | cksum
}

record_of() { [[ ! -e $1/.stage ]] || cat "$1/.stage"; }

# attempt_folder FOLDER RECORD
attempt_folder() { echo "$1.unfinished-$(cksum <<<"$2" | cut -d ' ' -f 1)"; }

# restore_stage FOLDER
# Puts back what the folder held before an unfinished attempt, and prints where that has gone.
restore_stage() {
  local record attempt=
  [[ -e $1.previous/.stage ]] || return 0
  record=$(record_of "$1")
  if [[ $record == unfinished:* ]]; then
    attempt=$(attempt_folder "$1" "$record")
    remove_stage_folder "$attempt"
    mv "$1" "$attempt"
  elif [[ -n $record ]]; then
    return # finished, but cut off while it tidied up
  fi
  mv --no-target-directory "$1.previous" "$1"
  echo "$attempt"
}

# Under a signal the status is 0, and programs may still be writing. The next run then restores.
abandon_stage() {
  local attempt
  (($1 != 0)) || return 0
  attempt=$(restore_stage "$stage_folder")
  [[ -z $attempt ]] ||
    echo "$stage_folder is as it was before. This attempt's files are now in $attempt" >&2
}

# begin_stage FOLDER UNFINISHED_RECORD
begin_stage() {
  local found attempt name
  found=$(record_of "$1") attempt=$(attempt_folder "$1" "$2")
  [[ -n $found || ! -e $1 || -z $(ls -A "$1") ]] ||
    die "$1 was not made by this recipe; move it, or choose another work folder"
  [[ ! -e $1.previous || -e $1.previous/.stage ]] || die "$1.previous is in the way; move it"
  if [[ $found != "$2" ]]; then
    if [[ -n $found && ($found != unfinished:* || -d $1/checkpoints) ]]; then
      remove_stage_folder "$1.previous"
      mv "$1" "$1.previous"
    fi
    remove_stage_folder "$1"
    [[ ! -d $attempt ]] || mv --no-target-directory "$attempt" "$1"
    mkdir -p "$1"
    echo "$2" >"$1/.stage"
  fi
  clear_stage_folder "$1" checkpoints earlier-checkpoints train.log
  # The trainer can tell whether it may go on from these.
  for name in checkpoints earlier-checkpoints; do
    [[ -e $1/earlier-checkpoints || ! -d $1.previous/$name ]] ||
      cp -a "$1.previous/$name" "$1/earlier-checkpoints"
  done
}

# clear_stage_folder FOLDER KEPT...
# Removes all but .stage and the entries KEPT.
clear_stage_folder() {
  local name others=()
  for name in .stage "${@:2}"; do others+=(! -name "$name"); done
  find "$1/" -mindepth 1 -maxdepth 1 "${others[@]}" -exec rm -rf {} +
}

# Only a stage's folder, and its .stage last, so that what a crash leaves is still known as one.
remove_stage_folder() {
  [[ -e $1/.stage ]] || return 0
  clear_stage_folder "$1"
  rm -r "$1"
}

# A file that has come out the same keeps its time, so that no later stage runs because of it.
keep_times() {
  local file
  [[ -d $1.previous ]] || return 0
  while IFS= read -r -d '' file; do
    if cmp --silent "$1.previous/$file" "$1/$file"; then touch --reference="$1.previous/$file" "$1/$file"; fi
  done < <(find "$1/" -type f -printf '%P\0')
}

# run_stage NUMBER TITLE FOLDER [INPUT...] -- COMMAND...
# Runs the command to fill the folder from the input files and folders: name all that it reads. The
# stage's settings are the command's words and, if it is a function, its body: pass every variable
# as an argument.
run_stage() {
  local number=$1 title=$2 inputs=() record is_forced=false old
  stage_folder=$(realpath -m -- "$3") # which may be a link to a larger disk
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
  stage_warnings+=("$stage_folder/.warnings")

  restore_stage "$stage_folder" >/dev/null
  ((number < ${first_stage_to_redo:-number + 1})) || is_forced=true
  if ! $is_forced && [[ $(record_of "$stage_folder") == "$record" ]]; then
    echo "Stage $number: $title (already done)" >&2
    return
  fi
  echo "Stage $number: $title" >&2
  require_apart "$stage_folder" "${inputs[@]}"
  at_exit abandon_stage
  begin_stage "$stage_folder" "unfinished: $record"
  DOPPIO_WARNINGS=${stage_warnings[-1]} "$@"
  not_at_exit abandon_stage
  $is_forced || keep_times "$stage_folder"
  echo "$record" >"$stage_folder/.stage"
  for old in "$stage_folder".{previous,unfinished-*}; do remove_stage_folder "$old"; done
}

# Shows the warnings of all stages, also of those that were done before.
repeat_warnings() {
  local file
  for file in "${stage_warnings[@]}"; do [[ ! -e $file ]] || cat "$file"; done |
    awk 'NR == 1 { print "Warnings:" } !seen[$0]++' >&2
}
