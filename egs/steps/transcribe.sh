#!/usr/bin/env bash
# Prints the words in WAV or FLAC files, a line for each. Audio at another rate is resampled.
#
# Usage: egs/steps/transcribe.sh [options] RECOGNISER AUDIO...
#   RECOGNISER  the folder that a recipe ends with, such as work/recogniser/dnn
#   --ctm FILE  also write the time of each word; the files are numbered from 1
#
# The files count as one speaker, whose mean and variance are taken from all of them together.

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

ctm=
declare recogniser
parse_options "ctm" "$@"
take_arguments recogniser
((${#arguments[@]} > 0)) || die "expected an audio file; see --help"
[[ -e $recogniser/decode.conf ]] || die "$recogniser is no recogniser: it has no decode.conf"

data=$(mktemp -d)
trap 'rm -rf "$data"' EXIT
number=0
for audio in "${arguments[@]}"; do
  [[ -f $audio ]] || die "there is no file $audio"
  # In wav.scp, some names would be commands or offsets.
  ln -s "$(realpath -- "$audio")" "$data/$((++number)).audio"
  echo "$number $data/$number.audio" >>"$data/wav.scp"
  echo "$number speaker" >>"$data/utt2spk"
done

{
  compute-fbank-feats --config="$recogniser/fbank.conf" --allow-downsample --allow-upsample \
    "scp:$data/wav.scp" "ark,scp:$data/feats.ark,$data/feats.scp" &&
    compute-cmvn-stats "scp:$data/feats.scp" "$data/cmvn" &&
    echo "speaker $data/cmvn" >"$data/cmvn.scp" &&
    write_scores "$recogniser" "$data" "$data/feats.scp" ark:- |
    decode-words --config="$recogniser/decode.conf" --ctm="$ctm" \
      --frame-shift="$(frame_seconds "$recogniser")" "$recogniser/graph.fst" ark:- "ark,t:$data/text"
} 2>"$data/log" || {
  grep -A 2 ': error: ' "$data/log" >&2
  die "could not transcribe; the utterances are the files, numbered from 1"
}
grep '^WARNING' "$data/log" >&2 || true
sed 's/^[0-9]* *//; s/ *$//' "$data/text"
