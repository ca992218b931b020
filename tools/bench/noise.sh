# shellcheck shell=bash
# A corpus of any length that takes little room. A benchmark sources this after common.sh.

# write_noise UTTERANCES
# Writes feats.scp and ali, with four seconds of 40 values and labels below 10 for each utterance.
# The list names a hundred matrices again and again, under new keys.
write_noise() {
  [[ -e few.scp ]] || awk 'BEGIN { for (u = 0; u < 100; ++u) { print "u" u, "["
    for (t = 0; t < 400; ++t) { for (i = 0; i < 40; ++i) printf "%.2f ", rand() - 0.5; print "" }
    print "]" } }' | copy-feats ark:- ark,scp:few.ark,few.scp
  awk -v count="$1" '{ place[NR] = $2 } END {
    for (u = 0; u < count; ++u) printf "speaker%03d-utterance%06d %s\n", u / 100, u, place[1 + u % NR]
  }' few.scp >feats.scp
  awk 'NR == 1 { for (t = 0; t < 400; ++t) labels = labels " " t % 10 } { print $1 labels }' feats.scp >ali
}
