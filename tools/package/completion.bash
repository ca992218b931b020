# shellcheck shell=bash
# Completes the flags of doppio's programs from their --help. bash-completion loads this under each
# program's name. Everything else is left to bash, which completes files after `ark:` and `=` too.

_doppio_complete() {
  local line=${COMP_LINE:0:COMP_POINT} word help
  word=${line##* }
  # Within quotes, a flag is likely to be that of another program in a pipe.
  local quotes=${line//[^\"\']/}
  [[ $word == -* ]] && ((${#quotes} % 2 == 0)) || return 0
  help=$("${1/#\~/$HOME}" --help 2>&1 </dev/null)
  if [[ $word != *=* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$(sed -n 's/^  \(--[a-z0-9-]*=\?\).*/\1/p' <<<"$help")" -- "$word")
    [[ ${COMPREPLY[0]:-} != *= ]] || compopt -o nospace 2>/dev/null
  elif [[ $help == *$'\n'"  ${word%%=*} "* ]]; then
    # Only a switch is listed without a value.
    mapfile -t COMPREPLY < <(compgen -W "true false" -- "${word#*=}")
  fi
  return 0
}

complete -o bashdefault -o default -F _doppio_complete "${BASH_SOURCE[0]##*/}"
