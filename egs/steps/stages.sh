# shellcheck shell=bash
# Stages that can be resumed. A recipe sources this after common.sh.
#
# Each stage owns one folder, with a file .stage in it. That file says how the folder is made, and
# whether it is finished. A finished stage is skipped while this still holds. One that was cut off
# starts again, but keeps its folder `checkpoints` and its `train.log`.
#
# Nothing of value goes before its replacement is finished. It waits in FOLDER.previous, and comes
# back if the stage fails. The failed attempt then waits in FOLDER.unfinished-N, to be resumed.

declare steps
first_stage_to_redo=
stage_folders=() # of this run, in order
stage_titles=()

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

# Prints a checksum of files and folders. Those with absolute paths are the user's, and may be hours
# of audio in more files than one command can take, so their sizes and times stand in for them.
# Those of the work folder count by content, and without logs, jobs and dot files.
describe_files() {
  local file own=() users=()
  (($# > 0)) || return 0
  for file; do
    if [[ $file == /* ]]; then users+=("$file"); else own+=("$file"); fi
  done
  {
    ((${#users[@]} == 0)) ||
      printf '%s\0' "${users[@]}" | xargs -0 sh -c 'find -L "$@" -type f -printf "%p %s %T@\n"' sh
    ((${#own[@]} == 0)) ||
      printf '%s\0' "${own[@]}" | xargs -0 sh -c 'find -L "$@" \
        \( -name jobs -o -name "*.log" -o -name ".*" \) -prune -o -type f -printf "%s %T@ %p\n"' sh |
      checksum_files
  } | sort | cksum
}

# Turns lines of `SIZE TIME PATH` into `PATH CHECKSUM`. The file .checksums saves reading them again.
checksum_files() {
  local -A sums
  local sum file
  [[ ! -e .checksums ]] || while read -r sum file; do sums[${file:-.}]=$sum; done <.checksums
  while read -r file; do
    if [[ -z ${sums[$file]:-} ]]; then
      sum=$(cksum <"${file#* * }")
      sums[$file]=${sum/ /-}
      echo "${sums[$file]} $file" >>.checksums
    fi
    echo "${file#* * } ${sums[$file]}"
  done
}

# Where the scripts lie is no setting.
without_egs_path() { echo "${1//"${steps%/*}"\//egs/}"; }

record_of() { [[ ! -e $1/.stage ]] || without_egs_path "$(<"$1/.stage")"; }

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

# begin_stage FOLDER UNFINISHED_RECORD MAY_RESUME
begin_stage() {
  local folder=$1 record=$2 may_resume=$3 found attempt name
  found=$(record_of "$folder") attempt=$(attempt_folder "$folder" "$record")
  [[ -n $found || ! -e $folder || -z $(ls -A "$folder") ]] ||
    die "$folder was not made by this recipe; move it, or choose another work folder"
  [[ ! -e $folder.previous || -e $folder.previous/.stage ]] || die "$folder.previous is in the way; move it"

  if ! $may_resume || [[ $found != "$record" ]]; then
    # What is finished or has checkpoints is of value.
    if [[ -n $found && ($found != unfinished:* || -d $folder/checkpoints) ]]; then
      remove_stage_folder "$folder.previous"
      mv "$folder" "$folder.previous"
    fi
    remove_stage_folder "$folder"
    if $may_resume && [[ -d $attempt ]]; then mv --no-target-directory "$attempt" "$folder"; fi
    mkdir -p "$folder"
    echo "$record" >"$folder/.stage"
  fi
  clear_stage_folder "$folder" checkpoints earlier-checkpoints train.log

  # The trainer can tell whether it may go on from these.
  for name in checkpoints earlier-checkpoints; do
    if $may_resume && [[ ! -e $folder/earlier-checkpoints && -d $folder.previous/$name ]]; then
      cp -a "$folder.previous/$name" "$folder/earlier-checkpoints"
    fi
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

# run_stage NUMBER TITLE FOLDER [INPUT...] -- COMMAND...
# Runs the command to fill the folder from the input files and folders: name all that it reads. The
# stage's settings are the command's words and, if it is a function, its body: pass every variable
# as an argument.
run_stage() {
  local number=$1 title=$2 inputs=() record may_resume=true old
  stage_folder=$(realpath -m -- "$3") # which may be a link to a larger disk
  shift 3
  while [[ $1 != -- ]]; do
    inputs+=("$1")
    shift
  done
  shift
  record=$(
    without_egs_path "${*@Q}"
    declare -f "$1" || true
    describe_files "${inputs[@]}"
  )
  stage_folders+=("$stage_folder") stage_titles+=("$number $title")

  restore_stage "$stage_folder" >/dev/null
  if [[ $(record_of "$stage_folder") == "$record" ]] && ((number < ${first_stage_to_redo:-number + 1})); then
    echo "Stage $number: $title (already done)" >&2
    return
  fi
  echo "Stage $number: $title" >&2
  require_apart "$stage_folder" "${inputs[@]}"
  at_exit abandon_stage
  # --fresh, or --stage with an earlier number, asks for training from the start.
  ((number <= ${first_stage_to_redo:-number})) || may_resume=false
  begin_stage "$stage_folder" "unfinished: $record" "$may_resume"
  local began=$EPOCHREALTIME
  DOPPIO_WARNINGS=$stage_folder/.warnings "$@"
  awk "BEGIN { print $EPOCHREALTIME - $began }" >"$stage_folder/.seconds"
  not_at_exit abandon_stage
  echo "$record" >"$stage_folder/.stage"
  for old in "$stage_folder".{previous,unfinished-*}; do remove_stage_folder "$old"; done
}

# Shows the warnings of all stages, also of those that were done before.
repeat_warnings() {
  local file
  for file in "${stage_folders[@]/%//.warnings}"; do [[ ! -e $file ]] || cat "$file"; done |
    awk 'NR == 1 { print "Warnings:" } !seen[$0]++' >&2
}

# Shows where the recipe's time went. A stage that was done before has the time that it took then.
print_stage_times() {
  local i
  for i in "${!stage_folders[@]}"; do
    [[ ! -e ${stage_folders[i]}/.seconds ]] || echo "$(<"${stage_folders[i]}/.seconds") ${stage_titles[i]}"
  done | awk '
    function row(name, time) { printf "%-20s %8.1f %6.1f%%\n", name, time, 100 * time / total }
    { total += seconds[NR] = $1; names[NR] = substr($0, length($1) + 2) }
    END {
      printf "%-20s %8s %7s\n", "stage", "time,s", "share"
      for (i = 1; i <= NR; ++i) row(names[i], seconds[i])
      row("total", total)
      print ""
    }' >&2
}
