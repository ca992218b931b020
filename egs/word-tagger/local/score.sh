#!/usr/bin/env bash
# Finds the threshold that gives the best F1 on dev, and prints how it does on dev and on test.
#
# Usage: score.sh TEXT SCORES
#   Both folders have the files dev and test, with a line for each word: TEXT from prepare-text.sh,
#   and SCORES with a number that is higher where a sentence is more likely to end.

# shellcheck source=../../steps/common.sh
source "$(dirname "$0")/../../steps/common.sh"

declare text scores
parse_options "" "$@"
take_arguments text scores
no_more_arguments

for set in dev test; do
  (($(wc -l <"$scores/$set") == $(wc -l <"$text/$set"))) ||
    die "$scores/$set doesn't have a line for each word of $text/$set"
  grep -q '\.$' "$text/$set" || die "no sentence ends in $text/$set"
done

# F1 = 2 hits / (marked + ends). A threshold marks all words of one score, or none of them.
dev_ends=$(grep -c '\.$' "$text/dev")
threshold=$(paste "$scores/dev" "$text/dev" | sort -gr | awk -v ends="$dev_ends" '
  function consider(marked,    f1) {
    f1 = 2 * hits / (marked + ends)
    if (f1 > best) { best = f1; threshold = score }
  }
  $1 != score { consider(NR - 1) }
  { score = $1; hits += ($2 ~ /\.$/) }
  END { consider(NR); print threshold }')

for set in dev test; do
  paste "$scores/$set" "$text/$set" | awk -v set="$set" -v threshold="$threshold" '
    {
      is_marked = $1 >= threshold
      is_end = $2 ~ /\.$/
      marked += is_marked
      ends += is_end
      hits += is_marked && is_end
    }
    END {
      printf "%-5s precision %.1f%%, recall %.1f%%, F1 %.1f%% (%d ends in %d words)\n", set ":",
        marked ? 100 * hits / marked : 0, 100 * hits / ends, 200 * hits / (marked + ends), ends, NR
    }'
done
