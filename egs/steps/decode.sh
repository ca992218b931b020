#!/usr/bin/env bash
# Recognises a data directory. It searches once, at the middle scale and penalty, and then finds in
# the lattices the pair with the fewest errors. Only if that is far from the middle does it search
# again.
#
# Usage: decode.sh [options] MODEL GRAPH DATA OUT
#   MODEL               a recogniser's folder
#   GRAPH               a decoding graph for it, such as MODEL/graph.fst
#   DATA                features and transcripts, from make-fbank.sh. A recipe's data-fbank/dev has
#                       relative paths, which work only from inside its work folder.
#   OUT                 gets text, words.ctm, result, errors.txt, the best weights in decode.conf,
#                       every pair's result in sweep.txt, and the lattices with their words.txt
#   --scales 'S...'     values of --acoustic-scale (default: 0.1, or 1 for CTC and LF-MMI's HMMs)
#   --penalties 'P...'  values of --word-ins-penalty (default: 0)
#   --config FILE       another set's decode.conf, in place of both: a test set must choose nothing
#   --ignore 'WORD...'  words that are not scored
#   --use-gpu X         for the network: no (the default), yes, optional or wait
#
# By default it tries only one pair. To tune a recogniser, give several scales and penalties, and
# append OUT/decode.conf to its own.

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=jobs.sh
source "$steps/jobs.sh"
# shellcheck source=weights.sh
source "$steps/weights.sh"

# decode PART MODEL GRAPH DATA CONFIG USE_GPU
decode() {
  write_scores "$2" "$4" "$1.list" ark:- --use-gpu="$6" --precision="${DOPPIO_PRECISION:-fp32}" |
    decode-words --config="$5" --num-threads="$OMP_NUM_THREADS" --lattices="ark:$1.lattices" \
      --align-lattices --write-words="$1.words" "$3" ark:- ark:/dev/null
}

# middle 'NUMBER...'
middle() { xargs -n 1 <<<"$1" | sort -g | awk '{ values[NR] = $1 } END { print values[int(NR / 2) + 1] }'; }

# Lattices lack the best paths of weights that are far from those of their search.
is_far_from_search() {
  paste -d = "$out"/{search,decode}.conf | awk -F = '
    /scale/ && ($2 > 2.5 * $4 || $4 > 2.5 * $2) || /penalty/ && ($2 > $4 + 4 || $4 > $2 + 4) { far = 1 }
    END { exit !far }'
}

use_gpu=no
declare model graph
parse_options "scales penalties config ignore use-gpu" "$@"
take_arguments model graph data out
no_more_arguments
refuse_data_directory "$out"
if is_ctc "$model" || has_biphones "$model"; then read_weights 1; else read_weights 0.1; fi

claim_results search.conf -- "$graph" "$data/text"
begin_log "$out/decode.log"
if [[ -n $config ]]; then
  echo "$given_config"
else
  printf '%s\n' "--acoustic-scale=$(middle "$scales")" "--word-ins-penalty=$(middle "$penalties")"
fi >"$out/search.conf"
score_seconds "$model" "$data" >"$out/frame_shift"
for ((searches = 1; ; ++searches)); do
  run_threaded_jobs "$out" "$data/feats.scp" decode "$model" "$graph" "$data" "$out/search.conf" "$use_gpu"
  join_parts "$out" lattices "$out/lattices"
  mv "$out/jobs/1.words" "$out/words.txt"
  rm -f "$out"/jobs/*.words
  choose_weights
  if [[ -n $config ]] || ((searches == 4)) || ! is_far_from_search; then break; fi
  cp "$out"/{decode,search}.conf
done
commit_output
