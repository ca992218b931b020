# Prints a text archive of 40 random values a frame, and writes labels from 0 to 9 to <name>.ali.
# Variables: name, frames (at least so many in all), lengths (of the utterances, in turn).
BEGIN {
  count = split(lengths, length_of, " ")
  for (i = 0; i < 100; i++) {
    for (column = 0; column < 40; column++) row[i] = row[i] sprintf(" %.2f", 2 * rand() - 1)
  }
  for (utterance = 0; done < frames; utterance++) {
    key = sprintf("u%07d", utterance)
    labels = key
    printf "%s [", key
    for (t = length_of[utterance % count + 1]; t > 0; t--) {
      i = int(100 * rand())
      printf "\n%s", row[i]
      labels = labels " " i % 10
      done++
    }
    print " ]"
    print labels > (name ".ali")
  }
}
