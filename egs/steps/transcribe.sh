#!/usr/bin/env bash
# Prints the words in audio files, a line for each. It spreads the files over jobs, each of which runs
# transcribe-audio.
#
# Usage: egs/steps/transcribe.sh [options] RECOGNISER AUDIO...
#   RECOGNISER        the folder that a recipe ends with, such as work/recogniser/tdnnf
#   --ctm FILE        also write the time of each word; the files are numbered from 1
#   --channel N       of stereo, from 0 (default: the channels are mixed)
#   --prior-frames N  the training set's mean and variance count as this many frames (default: 300)
#   --allow-narrowband  take audio that lacks the model's high frequencies, despite the errors
#   --jobs N          (default: the number of cores)
#   --cmd COMMAND     starts the jobs, as Kaldi's slurm.pl does (default: run them here, as threads)
#
# Unless the model has fixed statistics, the files count as one speaker, whose mean and variance are
# taken from all of them together.

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=jobs.sh
source "$steps/jobs.sh"

# transcribe PART RECOGNISER OPTION...
transcribe() { transcribe-audio --quiet "${@:3}" "$2" "scp:$1.list" >"$1.words"; }

ctm=
channel=
prior_frames=
allow_narrowband=false
jobs=${DOPPIO_JOBS:-}
cmd=${DOPPIO_CMD:-}
declare recogniser
parse_options "ctm channel prior-frames allow-narrowband jobs cmd" "$@"
export DOPPIO_JOBS=$jobs DOPPIO_CMD=$cmd
take_arguments recogniser
((${#arguments[@]} > 0)) || die "expected an audio file; see --help"
require_recogniser "$recogniser"
[[ $prior_frames =~ ^[0-9]*$ ]] || die "--prior-frames must be a number, not '$prior_frames'"
for entry in "${recogniser_entries[@]}"; do
  for file in "$recogniser"/$entry; do require_apart "$ctm" "$file"; done
done
require_apart "$ctm" "${arguments[@]}"

# A cluster's nodes see the current folder, but not each other's /tmp.
data=$(mktemp -d ${cmd:+"$PWD/transcribe.XXXXXX"})
remove_data() { rm -rf "$data"; }
at_exit remove_data
number=0
for audio in "${arguments[@]}"; do
  [[ -f $audio || $audio != --* ]] || die "$audio: options come before the recogniser"
  [[ -f $audio ]] || die "there is no file $audio"
  # In wav.scp, some names would be commands or offsets.
  ln -s "$(realpath -- "$audio")" "$data/$((++number)).audio"
  echo "$number $data/$number.audio" >>"$data/wav.scp"
done

failure="could not transcribe; the utterances are the files, numbered from 1"
[[ $channel != -1 ]] || channel=
options=(--allow-narrowband="$allow_narrowband" ${channel:+"--channel=$channel"})
if [[ $(recogniser_fact "$recogniser" normalisation) != fixed ]]; then
  threads=0 # a cluster's jobs may far outnumber this machine's cores
  [[ -n $cmd ]] || threads=$(job_count)
  compute-speaker-stats --quiet --num-threads="$threads" "${options[@]}" "$recogniser" "scp:$data/wav.scp" \
    >"$data/stats" || die "$failure"
  options+=(--speaker-stats="$data/stats" ${prior_frames:+"--prior-frames=$prior_frames"})
elif [[ -n $prior_frames ]]; then
  die "$recogniser has fixed statistics, and so takes no --prior-frames"
fi

format=table
[[ -z $ctm ]] || format=ctm
(run_threaded_jobs "$data" "$data/wav.scp" transcribe "$recogniser" --format=$format "${options[@]}") 2>"$data/log" || {
  grep -h ': error: ' "$data"/jobs/*.log /dev/null >&2 || cat "$data/log" >&2
  die "$failure"
}
cat "$data/log" >&2
join_parts "$data" words "$data/words"
if [[ -z $ctm ]]; then
  sed 's/^[0-9]* *//' "$data/words"
else
  cut -d ' ' -f 1-5 "$data/words" | if [[ $ctm == - || $ctm -ef /dev/fd/1 ]]; then cat; else cat >"$ctm"; fi
  awk -v files="$number" '{ line[$1] = line[$1] " " $5 }
    END { for (i = 1; i <= files; ++i) print substr(line[i], 2) }' "$data/words"
fi
