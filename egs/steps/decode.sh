#!/usr/bin/env bash
# Recognises a data directory with each pair of weights, and keeps the one with the fewest errors.
# While the best of several scales or penalties is an outer one, it tries the next beyond that.
#
# Usage: decode.sh [options] MODEL GRAPH DATA OUT
#   OUT                 gets text, words.ctm, result, errors.txt, the best weights in decode.conf,
#                       and every pair's result in sweep.txt
#   --scales 'S...'     values of --acoustic-scale (default: 0.1, or 1 for a CTC model)
#   --penalties 'P...'  values of --word-ins-penalty (default: 0)
#   --config FILE       another set's decode.conf, in place of both: a test set must choose nothing
#   --ignore 'WORD...'  words that are not scored

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=jobs.sh
source "$steps/jobs.sh"

# decode PART MODEL GRAPH DATA CONFIG...
decode() {
  local config
  write_scores "$2" "$4" "$1.list" "ark:$1.scores"
  for config in "${@:5}"; do
    decode-words --config="$config" --ctm="$1.${config##*/}.ctm" \
      --frame-shift="$(score_seconds "$2" "$4")" "$3" "ark:$1.scores" "ark,t:$1.${config##*/}.text"
  done
  rm "$1.scores"
}

# try CONFIG...
# Adds a line for each to sweep.txt: its name, `%WER`, the rate, `[`, the number of errors, ...
try() {
  local config kind
  run_jobs "$out" "$data/feats.scp" decode "$model" "$graph" "$data" "$@"
  for config; do
    for kind in text ctm; do gather "$out" "${config##*/}.$kind" >"$config.$kind"; done
    score-words --ignore="$ignore" --details="$config.errors" "ark:$data/text" "ark:$config.text" \
      >"$config.result"
    echo "${config##*/} $(head -n 1 "$config.result")"
  done >>"$out/sweep.txt"
}

# Tries the pairs of $scales and $penalties that have not been tried.
sweep() {
  local scale penalty config configs=()
  for scale in $scales; do
    for penalty in $penalties; do
      config=$out/sweep/scale${scale}_penalty$penalty
      [[ ! -e $config ]] || continue
      printf '%s\n' "--acoustic-scale=$scale" "--word-ins-penalty=$penalty" >"$config"
      configs+=("$config")
    done
  done
  try "${configs[@]}"
}

# beyond_edge scale|penalty
# If an outer value does better than all others, prints the next one: by the same ratio for a scale,
# and the same step for a penalty.
beyond_edge() {
  sed 's/^scale//; s/_penalty/ /' "$out/sweep.txt" |
    awk -v kind="$1" '{ print kind == "scale" ? $1 : $2, $6 }' | sort -k 1,1g -k 2,2n |
    awk -v kind="$1" '
      !seen[$1 + 0]++ {
        value[++count] = $1
        if (count == 1 || $2 < least) { least = $2; best = count } else if ($2 == least) best = 0
      }
      END {
        if (count < 2 || (best != 1 && best != count)) exit
        edge = value[best]; inner = value[best == 1 ? 2 : count - 1]
        printf "%.3g\n", kind == "scale" ? edge * edge / inner : 2 * edge - inner
      }'
}

scales=
penalties=
config=
ignore=
declare model graph data out
parse_options "scales penalties config ignore" "$@"
take_arguments model graph data out
no_more_arguments
refuse_data_directory "$out"
[[ -z $config || -z $scales$penalties ]] || die "--config takes the place of --scales and --penalties"
if is_ctc "$model"; then scales=${scales:-1}; else scales=${scales:-0.1}; fi
penalties=${penalties:-0}
given=$([[ -z $config ]] || cat "$config") # it may be OUT/decode.conf, which is set aside next

claim_output "$out" text words.ctm result errors.txt decode.conf sweep.txt -- "$graph" "$data/text"
rm -rf "$out/sweep"
mkdir "$out/sweep"
begin_log "$out/decode.log"
if [[ -n $config ]]; then
  echo "$given" >"$out/sweep/given"
  try "$out/sweep/given"
else
  for ((round = 0; round < 5; ++round)); do
    sweep
    next_scale=$(beyond_edge scale) next_penalty=$(beyond_edge penalty)
    [[ -n $next_scale$next_penalty ]] || break
    scales+=" $next_scale" penalties+=" $next_penalty"
  done
  ((round < 5)) || warn "The best weights are still at the edge of $(realpath "$out")/sweep.txt"
fi

best=$out/sweep/$(sort --stable -k 5,5n "$out/sweep.txt" | awk 'NR == 1 { print $1 }')
mv "$best" "$out/decode.conf"
mv "$best.text" "$out/text"
mv "$best.ctm" "$out/words.ctm"
mv "$best.errors" "$out/errors.txt"
mv "$best.result" "$out/result"
rm -r "$out/sweep"
commit_output
