#!/usr/bin/env bash
# Makes the outputs of a CTC network, and the labels of two data directories.
#
# Usage: make-labels.sh LEXICON FEATURES OUT
#   FEATURES  has the data directories train and dev
#   OUT       gets final.hmm, train.labels and dev.labels

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

declare lexicon features out
parse_options "" "$@"
take_arguments lexicon features out
no_more_arguments

claim_output "$out" final.hmm {train,dev}.labels -- "$lexicon"
begin_log "$out/make-labels.log"
hmm-init --ctc "$lexicon" "$out/final.hmm"
for set in train dev; do
  text-to-labels "$out/final.hmm" "$lexicon" "ark:$features/$set/text" "ark,t:$out/$set.labels"
done
commit_output
