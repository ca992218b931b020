#!/usr/bin/env bash
# Refuses a corpus with a file or a data directory that seems meant for the recipe, but would not be
# read under its name, such as test.list.txt. Beside one with the right name, it is only mentioned.
#
# Usage: check-names.sh CORPUS

# shellcheck source=../../steps/common.sh
source "$(dirname "$0")/../../steps/common.sh"

# check FOLDER PATTERN NAME...
# The recipe reads the first NAME that the folder has. Files that match the pattern are meant for it,
# except the language model for rescoring.
check() {
  local name used='' file
  for name in "${@:3}"; do [[ -n $used || ! -e $1/$name ]] || used=$name; done
  while IFS= read -r file; do
    [[ $file != "$used" && $file != large.arpa?(.gz) ]] || continue
    if [[ -n $used ]]; then
      echo "  $1/$used is used, and not $file" >&2
    else
      faults+=("$1/$file would be ignored: name it $3 if it has that form, or move it out of the folder")
    fi
  done < <(find "$1/" -mindepth 1 -maxdepth 1 ! -xtype d -regextype posix-extended \
    -iregex ".*/($2)(\.(txt|text|csv|tsv|gz|bz2|xz|zip))*" ! -name '.*' -printf '%f\n' | sort)
}

faults=()
declare corpus
parse_options "" "$@"
take_arguments corpus
no_more_arguments

for folder in "$corpus"{,/train,/dev,/test}; do
  if [[ ! -e $folder/wav.scp ]]; then
    [[ ! -d $folder ]] || check "$folder" 'wavs?(.scp)?' wav.scp
    [[ -e $corpus/wav.scp || $folder == "$corpus" || ! -e $folder/text ]] || faults+=("$folder has no wav.scp")
    continue
  fi
  check "$folder" utt2spk utt2spk
  check "$folder" 'segments?' segments
  [[ -e $folder/utt2spk || ! -e $folder/spk2utt ]] || faults+=("$folder has a spk2utt, but the recipe reads utt2spk")
done
for folder in "$corpus"{,/train}; do
  [[ -d $folder ]] || continue
  check "$folder" 'lexiconp?|dict(ionary)?|[^/]*\.dict?' lexicon.txt lexiconp.txt
  check "$folder" 'lm|[^/]*\.(arpa|lm)' lm.arpa lm.arpa.gz
  check "$folder" 'add.?words' add-words.txt
  for set in dev test; do check "$folder" "$set(.?li?st)?" $set.list; done
done

for list in "$corpus"/*/wav.scp; do
  folder=${list%/*}
  if [[ -e $corpus/wav.scp ]]; then
    [[ ${folder##*/} != @(dev|test) || -e $folder.list ]] ||
      faults+=("both $corpus and $folder have a wav.scp: keep the first, or else folders for the sets")
  elif [[ ${folder##*/} != @(train|dev|test) ]]; then
    if [[ -e $corpus/dev/wav.scp && -e $corpus/test/wav.scp ]]; then
      echo "  $folder is not used" >&2
    else
      faults+=("$folder would be ignored: name it dev or test, or move it out of $corpus")
    fi
  fi
done
((${#faults[@]} == 0)) || die "$(printf '%s\n' "${faults[@]}")"
