// Decodes audio with libsndfile, and makes sure that this gives the whole recording.
#pragma once

#include <string_view>

#include "matrix/matrix.h"

namespace doppio {

struct DecodedAudio {
  int sample_rate;
  int channels;
  bool is_flac;
  Vector samples;  // interleaved, on a scale of +-1
};

/// Throws if the file is cut short, or holds more than libsndfile reads. `may_guess_length` is for
/// what a command wrote, whose header is not believed.
DecodedAudio DecodeAudio(std::string_view bytes, bool may_guess_length);

}  // namespace doppio
