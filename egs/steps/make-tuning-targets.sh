#!/usr/bin/env bash
# Makes the targets of two data directories in the units of a recogniser, which aligns them itself.
#
# Usage: make-tuning-targets.sh RECOGNISER LEXICON FEATURES OUT [align-words option...]
#   LEXICON   from prepare-lang.sh. If the recogniser lacks the phone SPN, the utterances that need
#             it are left out.
#   FEATURES  has the data directories train and dev
#   OUT       gets final.hmm, and for each set SET.scp and SET.targets; for LF-MMI also den.fst

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

declare recogniser lexicon features out
parse_options "" "$@"
take_arguments recogniser lexicon features out
require_recogniser "$recogniser"
criterion=$(recogniser_fact "$recogniser" criterion)
hmms=$out/final.hmm

claim_output "$out" final.hmm known-words.txt den.fst {train,dev}.{scp,targets} -- "$recogniser/final.hmm" "$lexicon"
begin_log "$out/make-tuning-targets.log"
cp "$recogniser/final.hmm" "$hmms"
noise=SPN
! grep -qwE 'SPN(_S)?' "$hmms" || noise=
awk -v noise="$noise" '$NF != noise' "$lexicon" >"$out/known-words.txt"

for set in train dev; do
  awk -v noise="$noise" 'FILENAME == ARGV[1] { if ($NF == noise) unknown[$1]; next }
    FILENAME == ARGV[2] { for (i = 2; i <= NF; ++i) if ($i in unknown) dropped[$1]; next }
    !($1 in dropped)' "$lexicon" "$features/$set"/{text,feats.scp} >"$out/$set.scp"
  dropped=$(($(wc -l <"$features/$set/feats.scp") - $(wc -l <"$out/$set.scp")))
  ((dropped == 0)) || warn "$dropped utterance(s) of $set have words that the lexicon lacks, and are left out"
  if [[ $criterion == ctc ]]; then
    awk 'FNR == NR { kept[$1]; next } $1 in kept' "$out/$set.scp" "$features/$set/text" |
      text-to-labels "$hmms" "$out/known-words.txt" ark:- "ark:$out/$set.targets"
    continue
  fi

  options=()
  ! has_biphones "$recogniser" || options=(--lfmmi-hmms="$hmms")
  "$steps/align.sh" --list "$out/$set.scp" "$recogniser" "$out/known-words.txt" "$features/$set" "$out/$set" \
    "${options[@]}" "${arguments[@]}"
  if [[ $criterion == lfmmi ]]; then
    [[ $set != train ]] || make-denominator "$hmms" "ark:$out/train/ali" "$out/den.fst"
    make-numerators "$hmms" "ark:$out/$set/ali" "ark:$out/$set.targets"
  elif has_biphones "$recogniser"; then
    ali-retie "$hmms" "$hmms" "ark:$out/$set/ali" "ark:$out/$set.targets"
  else
    cp "$out/$set/ali" "$out/$set.targets"
  fi
  rm "$out/$set/ali"
done
commit_output
