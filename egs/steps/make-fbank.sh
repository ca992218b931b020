#!/usr/bin/env bash
# Makes a data directory with log mel filterbank features and each speaker's statistics.
#
# Usage: make-fbank.sh [options] DATA OUT [compute-fbank-feats option...]
#   DATA            has wav.scp and utt2spk, and perhaps segments and text
#   OUT             gets feats.scp, cmvn.scp, utt2num_frames, utt2spk, spk2utt, text and fbank.conf
#   --fbank-config FILE
#                   options for compute-fbank-feats, such as a recogniser's fbank.conf
#   --speeds 'S...' a copy at each speed (default: 1). Other copies' utterances and speakers get a
#                   prefix such as sp0.9-.
#   --noise-dir DIR, --reverb-dir DIR
#                   one more copy, with the prefix aug-, gets noise and reverberation from these
#                   folders of audio, and a random volume
#
# The channels of a recording are mixed, unless --channel names one. A segment of stereo must name
# its channel in a fifth field.

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=jobs.sh
source "$steps/jobs.sh"

# compute PART DATA CONFIG OPTION...
compute() {
  local audio=scp:$1.list
  if [[ -e $2/segments ]]; then
    audio="ark:extract-segments --min-segment-length=0 $(quote "scp:$2/wav.scp" "$1.list") ark:- |"
  fi
  compute-fbank-feats --config="$3" --mix-channels "${@:4}" "$audio" ark:- |
    copy-feats --compress=true ark:- "ark,scp:$1.ark,$1.scp"
}

# join_archives ARCHIVE PREFIX
# Joins the jobs' archives, so that no file depends on their number, and prints the script's lines.
join_archives() {
  local job part
  : >"$1"
  for ((job = 1; ; ++job)); do
    part=$out/jobs/$job
    [[ -e $part.ark ]] || break
    ARCHIVE=$1 awk -v prefix="$2" -v start="$(stat -c %s "$1")" '{
      offset = $0
      sub(/.*:/, "", offset)
      printf "%s%s %s:%.0f\n", prefix, $1, ENVIRON["ARCHIVE"], start + offset
    }' "$part.scp"
    cat "$part.ark" >>"$1"
    rm "$part".{ark,scp}
  done
}

# add_copy PREFIX OPTION...
add_copy() {
  run_jobs "$out" "$list" compute "$data" "$out/fbank.conf" "${@:2}"
  join_archives "$out/$1feats.ark" "$1" | sort --stable --key=1,1 >>"$out/feats.scp"
  read_text "$data/utt2spk" | awk -v prefix="$1" '{ print prefix $1, prefix $2 }' >>"$out/utt2spk"
  [[ ! -e $data/text ]] || read_text "$data/text" | awk -v prefix="$1" '{ $1 = prefix $1; print }' >>"$out/text"
}

fbank_config=
speeds=1
noise_dir=
reverb_dir=
declare data out
parse_options "fbank-config speeds noise-dir reverb-dir" "$@"
take_arguments data out
[[ $speeds =~ ^[0-9.\ ]+$ ]] || die "--speeds needs numbers with spaces between, not '$speeds'"
[[ ! $out -ef $data && (-e $out/fbank.conf || (! -e $out/text && ! -e $out/utt2spk)) ]] ||
  die "OUT must be a folder of its own: the text and utt2spk in $out would be overwritten"
# The file may be OUT's own, so read it first.
given_config=$(read_text "${fbank_config:-/dev/null}")

claim_output "$out" {,'sp*-',aug-}feats.{,'[0-9]*.'}ark feats.scp cmvn.{ark,scp} utt2num_frames utt2spk spk2utt text \
  fbank.conf -- "$data"/{wav.scp,utt2spk,text}
begin_log "$out/make-fbank.log"
printf '%s\n' ${given_config:+"$given_config"} "${arguments[@]}" >"$out/fbank.conf"
list=$out/audio.list
if [[ -e $data/segments ]]; then
  # By recording, so that each is read once.
  read_text "$data/segments" | sort --stable --key=2,2 >"$list"
else
  read_text "$data/wav.scp" >"$list"
fi

for speed in $speeds; do
  prefix=sp$speed-
  [[ $speed != 1 ]] || prefix=
  add_copy "$prefix" --speed="$speed"
done
[[ -z $noise_dir$reverb_dir ]] || add_copy aug- --noise-dir="$noise_dir" --reverb-dir="$reverb_dir" --random-volume
rm "$list" # whose paths would make equal features look different

sort --stable --key=2,2 "$out/utt2spk" | awk '
  $2 "" != last { printf "%s%s", (NR > 1 ? "\n" : ""), $2; last = $2 "" }
  { printf " %s", $1 }
  END { print "" }' >"$out/spk2utt"
compute-cmvn-stats --spk2utt="ark:$out/spk2utt" "scp:$out/feats.scp" \
  "ark,scp:$out/cmvn.ark,$out/cmvn.scp"
feat-to-len "scp:$out/feats.scp" "ark,t:$out/utt2num_frames"
commit_output
