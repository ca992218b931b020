#!/usr/bin/env bash
# Times decode-words beside Kaldi's decoders, without and with lattices. Kaldi builds the graph, and a
# recipe's flat-start network scores its test set. They take turns, and each keeps its best.
#
# Usage: tools/bench/decode.sh [options] KALDI WORK
#   KALDI           the folder of Kaldi's programs
#   WORK            a recipe's work folder, after stage 4
#   --lexicon FILE  in the recipe's phones, in place of its own
#   --arpa FILE     in place of the recipe's language model
#   --scale X       of the scores (default: 0.1)
#   --beam X        (default: 16)
#   --first N       decode only so many utterances
#   --turns N       (default: 3)

# shellcheck source=../../egs/steps/common.sh
source "$(dirname "$(realpath "$0")")/../../egs/steps/common.sh"

# Kaldi numbers phones from 1, and gives them pdfs in the order that we do.
make_model() {
  local phones
  phones=$(awk '$1 == "states" { for (i = 4; i <= NF; ++i) print $i, i - 3 }' exp/mono/final.hmm)
  echo "$phones" >"$out/phones.txt"
  {
    echo "<Topology> <TopologyEntry> <ForPhones> $(cut -d ' ' -f 2 <<<"$phones") </ForPhones>"
    for state in 0 1 2; do
      echo "<State> $state <PdfClass> $state <Transition> $state 0.5 <Transition> $((state + 1)) 0.5 </State>"
    done
    echo "<State> 3 </State> </TopologyEntry> </Topology>"
  } >"$out/topo"
  "$kaldi/gmm-init-mono" "$out/topo" 1 "$out/final.mdl" "$out/tree"
}

# A word starts in state 0, and ends in a label that tells it from those that sound the same.
make_lexicon_fst() {
  OUT=$out awk '
    FNR == NR { phone[$1] = phones = $2; next }
    NF > 1 {
      sub(/\([0-9]+\)$/, "", $1)
      if (!($1 in word)) print $1, (word[$1] = ++words) >(ENVIRON["OUT"] "/words.txt")
      sound = ""
      for (i = 2; i <= NF; ++i) {
        print (i == 2 ? 0 : states), states + 1, phone[$i], (i == 2 ? word[$1] : 0)
        ++states
        sound = sound " " $i
      }
      if (++twins[sound] > most) most = twins[sound]
      print states, 0, phones + 1 + twins[sound], 0
    }
    END {
      print "<eps> 0\n#0", words + 1, "\n<s>", words + 2, "\n</s>", words + 3 >(ENVIRON["OUT"] "/words.txt")
      for (i = 0; i <= most; ++i) print phones + 1 + i >(ENVIRON["OUT"] "/disambig.txt")
      print 0, 0, phones + 1, words + 1
      if (!(" pau" in twins)) print 0, 0, 1, 0, log(2)
      print 0
    }' "$out/phones.txt" "$lexicon" | "$kaldi/fstcompile" |
    "$kaldi/fstarcsort" --sort_type=olabel >"$out/L.fst"
}

# time_search NAME COMMAND...
time_search() {
  local name=$1 start=$EPOCHREALTIME
  "${@:2}" >"$out/$name.words"
  echo "$start $EPOCHREALTIME" | awk '{ printf "%.2f\n", $2 - $1 }' >>"$out/$name.seconds"
}

lexicon=
arpa=
scale=0.1
beam=16
first=
turns=3
declare kaldi work
parse_options "lexicon arpa scale beam first turns" "$@"
take_arguments kaldi work
no_more_arguments
kaldi=$(realpath -e "$kaldi")
lexicon=$(realpath -e "${lexicon:-$work/data/lexicon.txt}")
arpa=$(realpath -e "${arpa:-$work/data/lm.arpa}")

cd "$work" || exit
out=bench-decode
rm -rf $out
mkdir $out
begin_log $out/log
make_model
make_lexicon_fst
"$kaldi/arpa2fst" --disambig-symbol='#0' --read-symbol-table=$out/words.txt "$arpa" $out/G.fst
"$kaldi/compile-graph" --read-disambig-syms=$out/disambig.txt $out/{tree,final.mdl,L.fst,G.fst,HCLG.fst}
sed "${first:+${first}q}" data-fbank/test/feats.scp >$out/feats.scp
write_scores exp/mono data-fbank/test $out/feats.scp ark:$out/scores.ark

search=("--acoustic-scale=$scale" "--beam=$beam" --max-active=7000 --min-active=200)
inputs=("$out/HCLG.fst" "ark:$out/scores.ark")
ours=(decode-words "${search[@]}" "--transition-model=$out/final.mdl")
for ((turn = 0; turn < turns; ++turn)); do
  time_search decode-words "${ours[@]}" "${inputs[@]}" ark,t:-
  time_search decode-faster-mapped "$kaldi/decode-faster-mapped" "${search[@]}" $out/final.mdl "${inputs[@]}" ark,t:-
  time_search decode-words--lattices "${ours[@]}" --lattice-beam=8 --lattices=ark:$out/lattices "${inputs[@]}" ark,t:-
  time_search latgen-faster-mapped "$kaldi/latgen-faster-mapped" "${search[@]}" --lattice-beam=8 \
    --allow-partial=true $out/final.mdl "${inputs[@]}" ark:$out/lattices ark,t:-
done
frames=$(feat-to-len ark:$out/scores.ark ark,t:- | awk '{ frames += $2 } END { print frames }')
end_log

echo "$("$kaldi/fstinfo" $out/HCLG.fst | awk '/^# of arcs/ { print $NF }') arcs, $frames frames"
for name in decode-words decode-faster-mapped decode-words--lattices latgen-faster-mapped; do
  echo "$name: $(sort -n $out/$name.seconds | sed 1q) s; against the last one's words," \
    "$(score-words --print-args=false ark:$out/{latgen-faster-mapped,$name}.words | sed 1q)"
done
