# shellcheck shell=bash
# Parallel jobs. A step sources this after common.sh.
#
# DOPPIO_JOBS is their number, by default that of the cores. DOPPIO_CMD is a launcher with the
# arguments of Kaldi's run.pl, such as `slurm.pl --mem 2G`; without it they run here.

declare steps

# run_jobs OUT LIST FUNCTION ARGUMENT...
# Deals the lines of the file LIST out to the jobs. Each calls `FUNCTION PART ARGUMENT...`, reads its
# lines from PART.list, and names what it writes PART.something. The parts are OUT/jobs/1, 2, ...
# FUNCTION can use common.sh, but nothing else of its script.
run_jobs() {
  local count
  count=$(job_count)
  deal_jobs "$count" 1 "$@"
}

# run_threaded_jobs OUT LIST FUNCTION ARGUMENT...
# The same, for a function that can use $OMP_NUM_THREADS threads. Without a launcher there is one
# job, so that a large graph is in memory once.
run_threaded_jobs() {
  local count
  count=$(job_count)
  if [[ -n ${DOPPIO_CMD:-} ]]; then deal_jobs "$count" 1 "$@"; else deal_jobs 1 $((count > 1024 ? 1024 : count)) "$@"; fi
}

job_count() {
  local count=${DOPPIO_JOBS:-$(nproc)}
  [[ $count =~ ^[1-9][0-9]{0,3}$ ]] || die "the number of jobs must be 1 to 9999, not '$count'"
  echo "$count"
}

# deal_jobs COUNT THREADS OUT LIST FUNCTION ARGUMENT...
deal_jobs() {
  local count=$1 threads=$2
  shift 2
  local folder=$1/jobs list=$2 call=("${@:4}") lines
  lines=$(awk 'NF > 0' "$list" | wc -l)
  ((lines > 0)) || die "$list is empty"
  ((count <= lines)) || count=$lines
  rm -rf "$folder"
  mkdir -p "$folder"
  awk 'NF > 0' "$list" | FOLDER=$folder awk -v count="$count" -v lines="$lines" '{
    part = ENVIRON["FOLDER"] "/" (1 + int((NR - 1) * count / lines)) ".list"
    if (part != last) close(last)
    print >(last = part)
  }'

  # A launcher passes on words and not variables, so a job is a script.
  {
    echo "export DOPPIO_BIN=${DOPPIO_BIN@Q} OMP_NUM_THREADS=$threads"
    echo "source ${steps@Q}/common.sh"
    declare -f "$3"
    echo "$3 ${folder@Q}/\"\$1\" ${call[*]@Q}"
    echo "touch ${folder@Q}/\"\$1\".done"
  } >"$folder/run.sh"
  launch_jobs "$folder" "$count" || true

  local job
  for ((job = 1; job <= count; ++job)); do
    [[ -e $folder/$job.done ]] && continue
    [[ ! -e $folder/$job.log ]] || tail -n 5 "$folder/$job.log" >&2
    die "job $job of $count failed; see $folder/$job.log"
  done
  grep -h '^WARNING' "$folder"/*.log >&2 || true
}

# launch_jobs FOLDER COUNT
launch_jobs() {
  local launcher job
  read -ra launcher <<<"${DOPPIO_CMD:-}"
  if ((${#launcher[@]} > 0)); then
    # Kaldi's launchers for clusters source this in each job.
    [[ -e path.sh ]] || echo "source ${steps@Q}/../path.sh" >path.sh
    "${launcher[@]}" "JOB=1:$2" "$1/JOB.log" bash "$1/run.sh" JOB
  else
    # A script's background jobs would ignore Ctrl-C.
    for ((job = 1; job <= $2; ++job)); do
      env --default-signal=INT bash "$1/run.sh" "$job" &>"$1/$job.log" &
    done
    wait
  fi
}

# gather OUT SUFFIX
# Prints the lines of the jobs' PART.SUFFIX, sorted by their first field alone, and removes those.
gather() {
  local parts=("$1"/jobs/*."$2")
  ((${#parts[@]} > 0)) || die "no job in $1/jobs has written anything"
  sort --stable --key=1,1 "${parts[@]}"
  rm "${parts[@]}"
}

# join_parts OUT SUFFIX FILE
# Moves the jobs' PART.SUFFIX into one file, in the order of the list.
join_parts() {
  local job
  mv "$1/jobs/1.$2" "$3"
  for ((job = 2; ; ++job)); do
    [[ -e $1/jobs/$job.$2 ]] || break
    cat "$1/jobs/$job.$2" >>"$3"
    rm "$1/jobs/$job.$2"
  done
}
