# shellcheck shell=bash
# Logs and warnings. common.sh sources this.

# begin_log FILE
# Sends stderr to the file until end_log or the script's end. The user then sees its warnings, or
# after a failure its last lines.
begin_log() {
  log_file=$1
  : >"$log_file"
  exec 3>&2 2>>"$log_file"
  at_exit end_log
}

# end_log [STATUS]
# shellcheck disable=SC2120 # at_exit passes the status
end_log() {
  not_at_exit end_log
  exec 2>&3 3>&-
  if ((${1:-0} == 0)); then
    first_warnings "$log_file" | keep_warnings >&2
  else
    tail -n 8 "$log_file" >&2
    echo "${0##*/} failed; see $(realpath -- "$log_file")" >&2
  fi
}

# first_warnings LOG
first_warnings() {
  awk '/^WARNING/ && !seen[$0]++ && ++count <= 3
    END { if (count > 3) print "  and", count - 3, "more warnings in", FILENAME }' "$1"
}

# Passes lines on, and within a stage keeps them for the end of the recipe.
keep_warnings() { tee -a "${DOPPIO_WARNINGS:-/dev/null}"; }

warn() { echo "WARNING (${0##*/}) $*" | keep_warnings >&2; }
