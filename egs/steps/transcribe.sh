#!/usr/bin/env bash
# Prints the words in audio files, a line for each. Audio at another rate is resampled.
#
# Usage: egs/steps/transcribe.sh [options] RECOGNISER AUDIO...
#   RECOGNISER        the folder that a recipe ends with, such as work/recogniser/tdnnf
#   --ctm FILE        also write the time of each word; the files are numbered from 1
#   --channel N       of stereo, from 0 (default: the channels are mixed)
#   --prior-frames N  the training set's mean and variance count as this many frames (default: 300)
#
# Unless the model has fixed statistics, the files count as one speaker, whose mean and variance are
# taken from all of them together.

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

# A few seconds are too little for a mean and a variance. Statistics are two rows after a `[`: the
# sums and their count, and the sums of squares.
add_prior() {
  awk -v frames="$prior_frames" -v CONVFMT=%.12g '
    FNR == NR && FNR == 2 { weight = frames / $NF }
    FNR == NR { for (i = 1; i <= NF; ++i) prior[FNR, i] = $i; next }
    { for (i = 1; i <= NF; ++i) if ($i !~ /^[][]$/) $i = ($i + weight * prior[FNR, i]) ""; print }
  ' <(cat "$recogniser/train.cmvn") -
}

ctm=
channel=
prior_frames=
declare recogniser
parse_options "ctm channel prior-frames" "$@"
take_arguments recogniser
((${#arguments[@]} > 0)) || die "expected an audio file; see --help"
require_recogniser "$recogniser"
if [[ $(model_setting "$recogniser" normalisation speaker) == fixed && -n $prior_frames ]]; then
  die "$recogniser has fixed statistics, and so takes no --prior-frames"
fi
prior_frames=${prior_frames:-300}
[[ $prior_frames =~ ^[0-9]+$ ]] || die "--prior-frames must be a number, not '$prior_frames'"
require_apart "$ctm" "${arguments[@]}" "$recogniser"/{final.*,*.conf,graph.fst,train.cmvn,version}

data=$(mktemp -d)
trap 'rm -rf "$data"' EXIT
number=0
for audio in "${arguments[@]}"; do
  [[ -f $audio || $audio != --* ]] || die "$audio: options come before the recogniser"
  [[ -f $audio ]] || die "there is no file $audio"
  # In wav.scp, some names would be commands or offsets.
  ln -s "$(realpath -- "$audio")" "$data/$((++number)).audio"
  echo "$number $data/$number.audio" >>"$data/wav.scp"
  echo "$number speaker" >>"$data/utt2spk"
done

{
  compute-fbank-feats --config="$recogniser/fbank.conf" --allow-downsample --allow-upsample \
    --mix-channels ${channel:+"--channel=$channel"} \
    "scp:$data/wav.scp" "ark,scp:$data/feats.ark,$data/feats.scp" &&
    compute-cmvn-stats --binary=false "scp:$data/feats.scp" - | add_prior >"$data/cmvn" &&
    echo "speaker $data/cmvn" >"$data/cmvn.scp" &&
    write_scores "$recogniser" "$data" "$data/feats.scp" ark:- |
    decode-words --config="$recogniser/decode.conf" --ctm="$ctm" \
      --frame-shift="$(score_seconds "$recogniser" "$recogniser")" \
      "$recogniser/graph.fst" ark:- "ark,t:$data/text"
} 2>"$data/log" || {
  grep -A 2 ': error: ' "$data/log" >&2
  die "could not transcribe; the utterances are the files, numbered from 1"
}
grep '^WARNING' "$data/log" >&2 || true
sed 's/^[0-9]* *//; s/ *$//' "$data/text"
