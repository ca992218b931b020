# Turns timed phone labels into a text table of alignments, with three states for each phone.
#
# Usage: awk -f ctm-to-ali.awk PHONES UTT2NUM_FRAMES CTM >ALI
#   PHONES          lines of `phone number`, numbered from 0
#   UTT2NUM_FRAMES  lines of `utterance frames`, for frames of 25 ms every 10 ms
#   CTM             lines of `utterance channel start duration phone`, in seconds, without gaps
#
# A frame belongs to the segment that holds its centre. Each segment is cut into three equal parts,
# and a frame in part s of phone p gets the target 3 p + s.

BEGIN {
  STATES = 3
  FRAME_SHIFT = 0.010
  FRAME_LENGTH = 0.025
  ROUNDING = 0.0015  # of times that are given in milliseconds
  END_TOLERANCE = 0.1  # labels that end further than this from the audio are for other audio
}

function fail(message) {
  print "ctm-to-ali: error: " message >"/dev/stderr"
  failed = 1
  exit 1
}

function abs(x) { return x < 0 ? -x : x }

function centre(frame) { return frame * FRAME_SHIFT + FRAME_LENGTH / 2 }

function begin_utterance(name) {
  if (name in labelled) fail(FILENAME ", line " FNR ": the lines of " name " are not together")
  labelled[name] = 1
  utterance = name
  next_frame = 0
  labels_end = 0
  printf "%s", utterance
}

# Gives `target` to the frames whose centres lie before `time`.
function label_until(time, target) {
  for (; next_frame < frames[utterance] && centre(next_frame) < time; ++next_frame) {
    printf " %d", target
  }
}

function end_utterance(    audio_end) {
  audio_end = centre(frames[utterance] - 1) + FRAME_LENGTH / 2
  if (abs(labels_end - audio_end) > END_TOLERANCE) {
    fail("the labels of " utterance " end at " labels_end " s but its frames at " audio_end " s")
  }
  label_until(audio_end, last_target)
  printf "\n"
}

FILENAME == ARGV[1] { phone_number[$1] = $2; next }

FILENAME == ARGV[2] { frames[$1] = $2 + 0; next }

$1 in frames {
  if ($1 "" != utterance) {
    if (utterance != "") end_utterance()
    begin_utterance($1 "")
  }
  if (!($5 in phone_number)) fail(FILENAME ", line " FNR ": '" $5 "' is not in " ARGV[1])
  if (abs($3 - labels_end) > ROUNDING) {
    fail(FILENAME ", line " FNR ": starts at " $3 " s but earlier labels end at " labels_end " s")
  }
  for (state = 0; state < STATES; ++state) {
    last_target = STATES * phone_number[$5] + state
    label_until($3 + $4 * (state + 1) / STATES, last_target)
  }
  labels_end = $3 + $4
}

END {
  if (failed) exit 1
  if (utterance != "") end_utterance()
  for (name in frames) if (!(name in labelled)) fail(ARGV[3] " has no labels for " name)
}
