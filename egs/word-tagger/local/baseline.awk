# Scores each word as the end of a sentence from two counts in the training text: how often it ends
# one, and how often the word after it starts one. The score is the sum of the two log odds.
#
# Usage: awk -f baseline.awk TRAIN TEXT
#   Both are from prepare-text.sh. Prints a score for each word of TEXT.

# A rare word's share is drawn towards that of all words, as if by two more examples.
function log_odds(hits, count,    share) {
  share = (hits + 2 * all_ends / all_words) / (count + 2)
  return log(share / (1 - share))
}

function score(word, next_word) {
  return log_odds(ends[word], seen[word]) + log_odds(starts[next_word], seen[next_word])
}

{ is_end = sub(/\.$/, "") }

NR == FNR {
  seen[$1]++
  ends[$1] += is_end
  starts[$1] += follows_end
  follows_end = is_end
  all_words++
  all_ends += is_end
  next
}

FNR > 1 { print score(previous, $1) }
{ previous = $1 }
END { print score(previous, "") }
