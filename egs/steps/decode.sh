#!/usr/bin/env bash
# Recognises a data directory with each pair of weights, and keeps the one with the fewest errors.
#
# Usage: decode.sh [options] MODEL GRAPH DATA OUT
#   OUT                 gets text, words.ctm, result, errors.txt, the best weights in decode.conf,
#                       and every pair's result in sweep.txt
#   --scales 'S...'     values of --acoustic-scale (default: 0.1)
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

scales=
penalties=
config=
ignore=
declare model graph data out
parse_options "scales penalties config ignore" "$@"
take_arguments model graph data out
no_more_arguments
[[ ! $out -ef $data ]] || die "OUT would overwrite the transcripts in DATA"
[[ -z $config || -z $scales$penalties ]] || die "--config takes the place of --scales and --penalties"

rm -rf "$out/sweep"
mkdir -p "$out/sweep"
configs=()
if [[ -n $config ]]; then
  configs=("$out/sweep/given")
  cp "$config" "${configs[0]}"
else
  for scale in ${scales:-0.1}; do
    for penalty in ${penalties:-0}; do
      configs+=("$out/sweep/scale${scale}_penalty$penalty")
      printf '%s\n' "--acoustic-scale=$scale" "--word-ins-penalty=$penalty" >"${configs[-1]}"
    done
  done
fi

begin_log "$out/decode.log"
run_jobs "$out" "$data/feats.scp" decode "$model" "$graph" "$data" "${configs[@]}"
for config in "${configs[@]}"; do
  for kind in text ctm; do gather "$out" "${config##*/}.$kind" >"$config.$kind"; done
  score-words --ignore="$ignore" --details="$config.errors" "ark:$data/text" "ark:$config.text" \
    >"$config.result"
  echo "${config##*/} $(head -n 1 "$config.result")"
done >"$out/sweep.txt"

best=$out/sweep/$(sort --stable -k 5,5n "$out/sweep.txt" | awk 'NR == 1 { print $1 }')
mv "$best" "$out/decode.conf"
mv "$best.text" "$out/text"
mv "$best.ctm" "$out/words.ctm"
mv "$best.errors" "$out/errors.txt"
mv "$best.result" "$out/result"
rm -r "$out/sweep"
