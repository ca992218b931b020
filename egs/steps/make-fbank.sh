#!/usr/bin/env bash
# Makes a data directory with log mel filterbank features and each speaker's statistics.
#
# Usage: make-fbank.sh DATA OUT [compute-fbank-feats option...]
#   DATA has wav.scp, utt2spk and spk2utt. OUT gets copies of them, and feats.scp, cmvn.scp and
#   utt2num_frames.

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

declare data out
parse_options "" "$@"
take_arguments data out

mkdir -p "$out"
begin_log "$out/make-fbank.log"
cp "$data"/{wav.scp,utt2spk,spk2utt} "$out"

compute-fbank-feats "${arguments[@]}" "scp:$out/wav.scp" ark:- |
  copy-feats --compress=true ark:- "ark,scp:$out/feats.ark,$out/feats.scp"
compute-cmvn-stats --spk2utt="ark:$out/spk2utt" "scp:$out/feats.scp" \
  "ark,scp:$out/cmvn.ark,$out/cmvn.scp"
feat-to-len "scp:$out/feats.scp" "ark,t:$out/utt2num_frames"
