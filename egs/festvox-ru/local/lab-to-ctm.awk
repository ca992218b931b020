# Turns Festival's label files into lines of `utterance channel start duration phone`.
#
# Usage: awk -f lab-to-ctm.awk UTTERANCE.lab... >CTM
#
# A label file has a header that ends with the line `#`, then `end_seconds colour phone` for each
# segment. Pauses in a row become one segment.

function fail(message) {
  print "lab-to-ctm: error: " FILENAME ", line " FNR ": " message >"/dev/stderr"
  failed = 1
  exit 1
}

function print_segment() {
  if (phone != "") printf "%s 1 %.5f %.5f %s\n", utterance, start, end - start, phone
  phone = ""
  start = end
}

FNR == 1 {
  print_segment()
  utterance = FILENAME
  gsub(/^.*\/|\.lab$/, "", utterance)
  start = end = 0
  in_header = 1
}

{ sub(/\r$/, "") }

in_header { in_header = $1 != "#"; next }

NF > 0 {
  if (NF != 3 || $1 !~ /^[0-9]+\.?[0-9]*$/) {
    fail("expected 'seconds colour phone' but found '" $0 "'")
  }
  if ($1 < end) fail("the time goes back from " end " to " $1)
  if ($3 != "pau" || phone != "pau") print_segment()
  phone = $3
  end = $1 + 0
}

END {
  if (failed) exit 1
  print_segment()
}
