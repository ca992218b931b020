# shellcheck shell=bash
# The summary that a recipe ends with. recipe.sh sources this.

declare model unit init adapt

# print_rates FOLDER PHRASE
print_rates() {
  for set in dev test; do
    echo "$unit error rate on $set$2: $(sed -n '1s/^%WER \([^ ]*\)/\1%/p' "$1/$set/result")," \
      "$(sed -n 3p "$1/$set/result")"
  done
}

# In the C locale, printf %q would escape every letter that is not ASCII.
pasteable() { if [[ $1 =~ ^[[:alnum:]/._+-]+$ ]]; then echo "$1"; else quote "$1"; fi; }

print_results() {
  local out=recogniser/$model
  if has_ivectors "$out"; then
    echo "To run it in Vosk: $(pasteable "$DOPPIO_BIN/export-vosk") $(pasteable "$PWD/$out") FOLDER"
  else
    echo "To recognise a file: $(pasteable "$DOPPIO_BIN/transcribe-audio") $(pasteable "$PWD/$out") FILE"
  fi
  [[ ! -e $out/test/frames ]] || echo "test: $(<"$out/test/frames")"
  echo
  # The first three utterances, cut to the width of a terminal between two words.
  awk 'NR <= 9 { while (length > 100 && sub(/ +[^ ]*$/, "")); print }' "$out/test/errors.txt"
  echo
  print_stage_times
  repeat_warnings
  [[ -z ${stale_lexicon_note:-} ]] || echo "$stale_lexicon_note" >&2
  [[ -z $init ]] || print_rates untuned ", before fine-tuning"
  print_rates "$out" ""
  ((adapt == 0)) || print_rates "adapted/$model" ", adapted"
  [[ ! -e data/large.arpa ]] || print_rates "rescored/$model" ", rescored"
}
