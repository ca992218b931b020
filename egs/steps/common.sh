# shellcheck shell=bash
# The first thing that recipes and steps source: the programs, options, errors and text files.

set -euo pipefail
shopt -s inherit_errexit nullglob

steps=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=../path.sh
source "$steps/../path.sh"
# shellcheck source=logs.sh
source "$steps/logs.sh"
# shellcheck source=outputs.sh
source "$steps/outputs.sh"
# shellcheck source=models.sh
source "$steps/models.sh"
# shellcheck source=recogniser.sh
source "$steps/recogniser.sh"

exit_functions=()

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

# at_exit FUNCTION
# Has the function called with the script's status when that ends, the latest first.
at_exit() {
  exit_functions=("$1" "${exit_functions[@]}")
  trap 'call_exit_functions $?' EXIT
}

# not_at_exit FUNCTION
not_at_exit() {
  local name others=()
  for name in "${exit_functions[@]}"; do [[ $name == "$1" ]] || others+=("$name"); done
  exit_functions=("${others[@]}")
}

call_exit_functions() {
  local name
  for name in "${exit_functions[@]}"; do "$name" "$1"; done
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
