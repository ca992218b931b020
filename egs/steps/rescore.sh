#!/usr/bin/env bash
# Gives the lattices of decode.sh another language model, and finds the weights with the fewest
# errors.
#
# Usage: rescore.sh [options] OLD_ARPA NEW_ARPA DECODED DATA OUT
#   OLD_ARPA            the language model of the graph
#   DECODED             the folder from decode.sh; OUT gets the same files
#   --scales 'S...'     values of --acoustic-scale (default: the one that DECODED chose)
#   --penalties 'P...'  values of --word-ins-penalty (default: 0)
#   --config FILE       another set's decode.conf, in place of both: a test set must choose nothing
#   --ignore 'WORD...'  words that are not scored

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=weights.sh
source "$steps/weights.sh"

declare old new decoded
parse_options "scales penalties config ignore" "$@"
take_arguments old new decoded data out
no_more_arguments
refuse_data_directory "$out"
[[ -e $decoded/lattices ]] || die "$decoded has no lattices; decode.sh makes them"
read_weights "$(config_value "$decoded/decode.conf" acoustic-scale 0.1)"

claim_results -- "$old" "$new" "$decoded/lattices" "$data/text"
begin_log "$out/rescore.log"
cp "$decoded"/{words.txt,frame_shift} "$out"
lattice-rescore --word-symbol-table="$out/words.txt" "$old" "$new" "ark:$decoded/lattices" "ark:$out/lattices"
choose_weights
commit_output
