#!/usr/bin/env bash
# Makes a data directory with log mel filterbank features and each speaker's statistics.
#
# Usage: make-fbank.sh [options] DATA OUT [compute-fbank-feats option...]
#   DATA            has wav.scp and utt2spk, and perhaps segments and text
#   OUT             gets feats.scp, cmvn.scp, utt2num_frames, utt2spk, spk2utt, text and fbank.conf
#   --speeds 'S...' a copy at each speed (default: 1). Other copies' utterances and speakers get a
#                   prefix such as sp0.9-.
#
# The channels of a recording are mixed, unless --channel or the segments name one.

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=jobs.sh
source "$steps/jobs.sh"

# compute PART DATA SPEED CONFIG
compute() {
  local audio=scp:$1.list
  if [[ -e $2/segments ]]; then
    audio="ark:extract-segments --min-segment-length=0 $(quote "scp:$2/wav.scp" "$1.list") ark:- |"
  fi
  compute-fbank-feats --config="$4" --mix-channels --speed="$3" "$audio" ark:- |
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

speeds=1
declare data out
parse_options "speeds" "$@"
take_arguments data out
[[ $speeds =~ ^[0-9.\ ]+$ ]] || die "--speeds needs numbers with spaces between, not '$speeds'"
[[ ! $out -ef $data && (-e $out/fbank.conf || (! -e $out/text && ! -e $out/utt2spk)) ]] ||
  die "OUT must be a folder of its own: the text and utt2spk in $out would be overwritten"

claim_output "$out" {,'sp*-'}feats.{,'[0-9]*.'}ark feats.scp cmvn.{ark,scp} utt2num_frames utt2spk spk2utt text \
  fbank.conf -- "$data"/{wav.scp,utt2spk,text}
begin_log "$out/make-fbank.log"
printf '%s\n' "${arguments[@]}" >"$out/fbank.conf"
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
  run_jobs "$out" "$list" compute "$data" "$speed" "$out/fbank.conf"
  join_archives "$out/${prefix}feats.ark" "$prefix" | sort --stable --key=1,1 >>"$out/feats.scp"
  read_text "$data/utt2spk" | awk -v prefix="$prefix" '{ print prefix $1, prefix $2 }' >>"$out/utt2spk"
  [[ ! -e $data/text ]] ||
    read_text "$data/text" | awk -v prefix="$prefix" '{ $1 = prefix $1; print }' >>"$out/text"
done
rm "$list" # whose paths would make equal features look different

sort --stable --key=2,2 "$out/utt2spk" | awk '
  $2 "" != last { printf "%s%s", (NR > 1 ? "\n" : ""), $2; last = $2 "" }
  { printf " %s", $1 }
  END { print "" }' >"$out/spk2utt"
compute-cmvn-stats --spk2utt="ark:$out/spk2utt" "scp:$out/feats.scp" \
  "ark,scp:$out/cmvn.ark,$out/cmvn.scp"
feat-to-len "scp:$out/feats.scp" "ark,t:$out/utt2num_frames"
commit_output
