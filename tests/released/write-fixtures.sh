#!/usr/bin/env bash
# Writes small files in each of doppio's formats, with the results that they give. Run it once for
# each release, with that release's programs, and never change what it wrote.
#
# Usage: tests/released/write-fixtures.sh CHECKOUT OUT     (CHECKOUT is built, and OUT is new)
set -euo pipefail

checkout=$(realpath "$1")
here=$(dirname "$(realpath "$0")")
export DOPPIO_BIN=$checkout/build/bin DOPPIO_USE_GPU=no DOPPIO_CPU_LIMIT=avx2 OMP_NUM_THREADS=1
export PATH=$DOPPIO_BIN:$PATH
mkdir -p "$2"
out=$(realpath "$2")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir "$out/training"
cd "$out/training"
awk 'BEGIN {
  for (u = 10; u < 34; ++u) {
    labels = "u" u
    print labels, "["
    for (t = 0; t < 40; ++t) {
      if (t % 5 == 0) class = int(3 * rand())
      print class + rand(), class % 2 - rand()
      labels = labels " " class
    }
    print "]"
    print labels >"ali"
  }
}' | copy-feats ark:- ark:feats

# Each line of runs.txt is stopped in its second iteration, and also run to its end.
while read -r -u 3 name ranks layers flags; do
  read -ra flags <<<"$flags"
  launcher=()
  ((ranks == 1)) || launcher=(mpirun --oversubscribe --bind-to none -n "$ranks")
  train=("${launcher[@]}" nnet-train --max-iters=3 "${flags[@]}")
  nnet-initialize "net:2,$layers,softmax:3" "$name.init"
  "${train[@]}" --profile-json="$scratch/$name.jsonl" ark:feats ark:ali "$name.init" "$name.final"
  ! "${train[@]}" --checkpoint-dir="$name" --checkpoint-seconds=0 \
    "ark:mkdir $scratch/$name\${OMPI_COMM_WORLD_RANK:-} && cat feats || { head -c 6000 feats; sleep 1; exit 1; } |" \
    ark:ali "$name.init" /dev/null || exit 1
  find "$name" -type f | sort -V | head -n -1 | xargs -r rm
done 3<"$here/runs.txt"
cp "$scratch/adamw.jsonl" "$out/profile.jsonl"
nnet-report "$out/profile.jsonl" >"$out/profile.txt"

mkdir "$out/models"
cd "$out/models"
echo 'u [ 3
  0
  4
  1 ]' >ids
nnet-initialize net:1,embed:5/3,lstm:4,layernorm,blstm:3,lstm:4/2,softmax:3 binary.nnet
nnet-copy --binary=false binary.nnet text.nnet
nnet-forward binary.nnet ark:ids ark:outputs

# In this language each letter is a tone. One word and one phone have a decomposed accent.
cd "$scratch"
python3 "$here/write-corpus.py" corpus
cp -r "$checkout/egs" .
sed -i '$i speeds=1 pdfs=24 input_options=(--context 1 --stride 2) layers=relu:16
  $i [[ $model != ctc ]] || layers=blstm:8
  $i train_options+=(--learn-rate=0.02 --warmup-steps=0)' egs/template/run.sh
cp corpus/u00.wav "$out/speech.wav"
cp corpus/lexicon.txt "$out"
for model in dnn ctc; do
  egs/template/run.sh --corpus corpus --work work --rate 8000 --model $model
  mkdir "$out/$model"
  find work/recogniser/$model -maxdepth 1 -type f ! -name '.*' ! -name '*.log' -exec cp {} "$out/$model" \;
  egs/steps/transcribe.sh --ctm "$out/$model.ctm" "$out/$model" "$out/speech.wav" >"$out/$model.txt"
done
