// Public header. Reading and writing audio.
#pragma once

#include "io/codec.h"
#include "matrix/matrix.h"

namespace doppio {

struct Wave {
  static constexpr float kFullScale = 32768;

  int sample_rate;  // Hz
  Matrix samples;   // channels x time; up to +-kFullScale, whatever the file's encoding

  /// In seconds.
  float duration() const { return static_cast<float>(1.0 * samples.cols() / sample_rate); }
};

/// Reads whatever libsndfile does. A WAV file that states its length may stand anywhere in an
/// archive; other audio reaches to the end of the input.
template <>
struct Codec<Wave> {
  static Wave Read(Input& input);
  /// WAV of 16 bits, whatever `binary` says. Samples are rounded and clipped.
  static void Write(Output& output, const Wave& wave, bool binary);
};

}  // namespace doppio
