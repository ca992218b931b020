#!/usr/bin/env bash
# Turns the sets of prepare-text.sh into sequences of word ids and their targets.
#
# Usage: make-ids.sh VOCABULARY_SIZE LENGTH TEXT OUT
#   LENGTH  words in a sequence. The cuts pay no heed to sentences, which would give ends away.
#   OUT     gets words.txt, and for each set SET.scp with SET.ark, and SET.ali: 1 ends a sentence

# shellcheck source=../../steps/common.sh
source "$(dirname "$0")/../../steps/common.sh"

declare vocabulary_size length text out
parse_options "" "$@"
take_arguments vocabulary_size length text out
no_more_arguments

mkdir -p "$out"
begin_log "$out/make-ids.log"

# The most frequent words of train have ids of their own, and all others share 0.
tr -d . <"$text/train" | sort | uniq -c | sort -k1,1nr -k2,2 |
  awk -v size="$vocabulary_size" 'BEGIN { print "<unk> 0" } NR < size { print $2, NR }' \
    >"$out/words.txt"

for set in train dev test; do
  ali=$out/$set.ali awk -v set="$set" -v length_limit="$length" '
    function end_sequence(    key) {
      key = sprintf("%s-%06d", set, ++sequences)
      print key " [" ids " ]"
      print key targets >ENVIRON["ali"]
      ids = targets = ""
    }
    NR == FNR { id[$1] = $2; next }
    {
      targets = targets " " sub(/\.$/, "")
      ids = ids "\n" ($1 in id ? id[$1] : 0)
      if (FNR % length_limit == 0) end_sequence()
    }
    END { if (ids != "") end_sequence() }' "$out/words.txt" "$text/$set" |
    copy-feats ark:- "ark,scp:$out/$set.ark,$out/$set.scp"
done
