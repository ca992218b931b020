#!/usr/bin/env bash
# Makes a recogniser of a chain model that Kaldi trained.
#
# Usage: egs/steps/import-kaldi.sh [options] CHAIN LEXICON ARPA OUT
#   CHAIN                    has final.mdl, tree and phones.txt, as exp/chain/tdnn does
#   --mfcc-config FILE       the options of its features (default: CHAIN/mfcc.conf)
#   --fbank-config FILE      the same, for a model of filterbanks
#   --normalisation X        fixed, for none; speaker-mean; or speaker, by the mean and the variance
#                            (default: as CHAIN/cmvn_opts says)
#   --speech WAV_SCP         a few minutes of typical speech. Unless the normalisation is fixed, it
#                            gives the statistics from which a new speaker's start, and Vosk needs it.
#   --ivector-extractor DIR  for a model with i-vectors, such as exp/nnet3/extractor

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

# Prints the normalisation that Kaldi's scripts recorded.
recorded_normalisation() {
  [[ -e $chain/cmvn_opts ]] || die "$chain has no cmvn_opts, so give --normalisation"
  case $(<"$chain/cmvn_opts") in
    *--norm[-_]vars=true*) echo speaker ;;
    *--norm[-_]means=false*) echo fixed ;;
    *) echo speaker-mean ;;
  esac
}

# dim_of MODEL LABEL
# Prints the number that follows the label in a line of nnet-info, if there is one.
dim_of() { nnet-info "$1" | sed -n "s/^$2 \([0-9]*\)$/\1/p"; }

# Writes final.feature_transform and fbank.conf. A recogniser always starts from filterbanks.
import_features() {
  local inputs ivector_dim dim
  inputs=$(dim_of "$out/final.nnet" 'input input : dim')
  ivector_dim=$(dim_of "$out/final.nnet" 'input ivector : dim')
  [[ -z $ivector_dim || -n $ivector_extractor ]] || die "the model takes i-vectors, so give --ivector-extractor"
  [[ -n $ivector_dim || -z $ivector_extractor ]] || die "the model takes no i-vector, and so no --ivector-extractor"
  if [[ -n $fbank_config ]]; then
    compute-fbank-feats --config="$fbank_config" --version >/dev/null
    read_text "$fbank_config" >"$out/fbank.conf"
    echo '<Nnet> </Nnet>' >"$out/final.feature_transform"
    dim=$(count_bins)
  else
    read_text "$mfcc_config" >"$out/mfcc.conf"
    mfcc-to-nnet --config="$mfcc_config" --ivector-dim="${ivector_dim:-0}" "$out"/{final.feature_transform,fbank.conf}
    dim=$(($(dim_of "$out/final.feature_transform" output-dim) - ${ivector_dim:-0}))
  fi
  [[ $dim == "$inputs" ]] || die "${fbank_config:-$mfcc_config} gives $dim values a frame, but the model takes $inputs"
}

count_bins() {
  local bins
  bins=$(config_value <(sed 's/ *#.*//' "$out/fbank.conf") num-mel-bins 23)
  if grep -qE '^--use[-_]energy(=true| |$)' "$out/fbank.conf"; then echo $((bins + 1)); else echo "$bins"; fi
}

# Without speech, the statistics are of no frames.
write_statistics() {
  if [[ -n $speech ]]; then
    compute-fbank-feats --config="$out/fbank.conf" --allow-downsample --mix-channels "scp:$speech" ark:- |
      compute-cmvn-stats --binary=false ark:- "$out/train.cmvn"
  else
    awk -v bins="$(count_bins)" 'BEGIN { for (i = 0; i <= bins; ++i) row = row " 0"; print "[\n" row "\n" row " ]" }' \
      >"$out/train.cmvn"
  fi
}

# Vosk reads the options of splicing from a file with one on each line.
keep_extractor() {
  require_same_extractor "$chain" "$ivector_extractor"
  grep -q context "$ivector_extractor/splice_opts" || die "$ivector_extractor/splice_opts gives no context"
  mkdir "$out/ivector"
  [[ ! -e $ivector_extractor/final.ie.id ]] || cp "$ivector_extractor/final.ie.id" "$out/ivector"
  cp "$ivector_extractor"/{final.{ie,dubm,mat},global_cmvn.stats,online_cmvn.conf} "$out/ivector"
  xargs -n 1 <"$ivector_extractor/splice_opts" >"$out/ivector/splice.conf"
  echo --has-ivectors=true >>"$out/final.conf"
}

mfcc_config=
fbank_config=
normalisation=
speech=
ivector_extractor=
declare chain lexicon arpa out
parse_options "mfcc-config fbank-config normalisation speech ivector-extractor" "$@"
take_arguments chain lexicon arpa out
no_more_arguments
[[ -z $mfcc_config || -z $fbank_config ]] || die "give --mfcc-config or --fbank-config, and not both"
[[ -n $fbank_config$mfcc_config || -e $chain/mfcc.conf ]] ||
  die "$chain has no mfcc.conf, so give --mfcc-config, such as conf/mfcc_hires.conf"
: "${mfcc_config:=$chain/mfcc.conf}"
inputs=("$chain"/{final.mdl,tree,phones.txt} "$lexicon" "$arpa" "${fbank_config:-$mfcc_config}" ${speech:+"$speech"})
[[ -z $ivector_extractor ]] ||
  inputs+=("$ivector_extractor"/{final.{ie,dubm,mat},global_cmvn.stats,online_cmvn.conf,splice_opts})
for file in "${inputs[@]}"; do [[ -f $file ]] || die "$file is missing, or is no regular file"; done
[[ -n $normalisation ]] || normalisation=$(recorded_normalisation)
check_normalisation "$normalisation"
[[ $normalisation != speaker || -n $fbank_config ]] || die "MFCCs with a normalised variance can't be made of filterbanks"
subsampling=3
[[ ! -e $chain/frame_subsampling_factor ]] || subsampling=$(<"$chain/frame_subsampling_factor")
require_own_folder "$out" import-kaldi.log

claim_output "$out" "${recogniser_entries[@]}" -- "${inputs[@]}"
begin_log "$out/import-kaldi.log"
nnet3-to-nnet --frame-subsampling-factor="$subsampling" "$chain/final.mdl" "$out/final.nnet"
hmm-from-kaldi "$chain"/{tree,final.mdl,phones.txt} "$out/final.hmm"
has_biphones "$out" || die "$chain/final.mdl is no chain model"
import_features
write_statistics
printf '%s\n' --normalisation="$normalisation" --scores=likelihoods >"$out/final.conf"
[[ -n $fbank_config ]] || echo --has-mfcc=true >>"$out/final.conf"
[[ -z $ivector_extractor ]] || keep_extractor
printf '%s\n' --frame-subsampling-factor="$subsampling" --repeat-frames=false >"$out/forward.conf"
echo --acoustic-scale=1 >"$out/decode.conf"
: >"$out/confidence.conf"
keep_grammar "$out" "$lexicon" "$arpa" /dev/null
copy-lexicon "$lexicon" "$out/lexicon.txt"
make-graph "$out/final.hmm" "$lexicon" "$arpa" "$out/graph.fst"
mark_recogniser "$out"
commit_output
