# shellcheck shell=bash
# Scores lattices under several acoustic scales and word penalties, and keeps the best pair.
# decode.sh and rescore.sh source this after common.sh.
#
# It uses their options scales, penalties, config and ignore, and their folders data and out.

declare data out
scales=
penalties=
config=
ignore=

# claim_results [OTHER_FILE...] -- INPUT...
claim_results() {
  claim_output "$out" lattices words.txt frame_shift text words.ctm result errors.txt decode.conf sweep.txt "$@"
}

# read_weights USUAL_SCALE
# Settles the options. The config may be OUT/decode.conf, so call this before claim_results.
read_weights() {
  local weight
  given_config=
  if [[ -n $config ]]; then
    [[ -z $scales$penalties ]] || die "--config takes the place of --scales and --penalties"
    given_config=$(cat "$config")
    scales=$(config_value "$config" acoustic-scale auto) penalties=$(config_value "$config" word-ins-penalty 0)
  fi
  [[ ${scales:-auto} != auto ]] || scales=$1
  penalties=${penalties:-0}
  for weight in $scales $penalties; do
    [[ $weight =~ ^[-+]?[0-9.]+(e[-+]?[0-9]+)?$ ]] || die "a scale or a penalty must be a number, not '$weight'"
  done
}

# try_weights OUT TRANSCRIPTS IGNORED CONFIG
# At the programs' own status of 255, xargs would not wait for the other pairs.
try_weights() {
  lattice-to-words --config="$4" --word-symbol-table="$1/words.txt" --ctm="$4.ctm" \
    --frame-shift="$(<"$1/frame_shift")" "ark:$1/lattices" "ark,t:$4.text" || return 1
  score-words --ignore="$3" --details="$4.errors" "ark:$2" "ark:$4.text" >"$4.result" || return 1
}

# Tries the pairs of $scales and $penalties that have not been tried. Each adds a line to sweep.txt:
# its name, `%WER`, the rate, `[`, the number of errors, ...
sweep() {
  local scale penalty pair
  last_tried=()
  for scale in $scales; do
    for penalty in $penalties; do
      pair=$out/sweep/scale${scale}_penalty$penalty
      [[ ! -e $pair ]] || continue
      printf '%s\n' "--acoustic-scale=$scale" "--word-ins-penalty=$penalty" >"$pair"
      last_tried+=("$pair")
    done
  done
  printf '%s\0' "${last_tried[@]}" | xargs -0 -n 1 -P "${DOPPIO_JOBS:-$(nproc)}" \
    bash -c "$(declare -f try_weights); try_weights \"\$@\"" bash "$out" "$data/text" "$ignore"
  for pair in "${last_tried[@]}"; do echo "${pair##*/} $(head -n 1 "$pair.result")"; done >>"$out/sweep.txt"
}

# beyond_edge scale|penalty
# If just one of the outer values is among the best, prints the next one: by the same ratio for a
# scale, and the same step for a penalty.
beyond_edge() {
  sed 's/^scale//; s/_penalty/ /' "$out/sweep.txt" |
    awk -v kind="$1" '{ print kind == "scale" ? $1 : $2, $6 }' | sort -k 1,1g -k 2,2n |
    awk -v kind="$1" '
      !seen[$1 + 0]++ {
        value[++count] = $1
        errors[count] = $2
        if (count == 1 || $2 < least) least = $2
      }
      END {
        is_first = errors[1] == least
        if (least == 0 || is_first == (errors[count] == least)) exit
        edge = value[is_first ? 1 : count]; inner = value[is_first ? 2 : count - 1]
        printf "%.3g\n", kind == "scale" ? edge * edge / inner : 2 * edge - inner
      }'
}

# While the best of several scales or penalties is an outer one, tries the next beyond it.
choose_weights() {
  local round next_scale next_penalty best
  rm -rf "$out"/sweep{,.txt}
  mkdir "$out/sweep"
  for ((round = 0; round < 5; ++round)); do
    sweep
    next_scale=$(beyond_edge scale) next_penalty=$(beyond_edge penalty)
    [[ -n $next_scale$next_penalty ]] || break
    scales+=" $next_scale" penalties+=" $next_penalty"
  done
  best=$(sort --stable -k 5,5n "$out/sweep.txt" | awk 'NR == 1 { print $1 }')
  ((round < 5)) || [[ " ${last_tried[*]} " != *"/$best "* ]] ||
    warn "The best acoustic scale or word penalty is still at the edge of $(realpath "$out")/sweep.txt." \
      "For a little more accuracy, give scales and penalties that lie around it"
  best=$out/sweep/$best
  [[ -z $config ]] || echo "$given_config" >"$best"
  mv "$best" "$out/decode.conf"
  sort --stable --key=1,1 "$best.text" >"$out/text"
  sort --stable --key=1,1 "$best.ctm" >"$out/words.ctm"
  mv "$best.errors" "$out/errors.txt"
  mv "$best.result" "$out/result"
  rm -r "$out/sweep"
}
