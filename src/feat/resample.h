// Public header.
#pragma once

#include "matrix/matrix.h"

namespace doppio {

/// Changes the sample rate (in Hz) by band-limited interpolation. The first sample keeps its time,
/// the signal is zero beyond its ends, and the result has ceil(size * to / from) samples.
Vector Resample(ConstVectorView signal, int from, int to);

/// The same for a signal that comes in pieces.
class Resampler {
 public:
  Resampler(int from, int to);

  /// Returns the new samples that no later input can change.
  Vector Accept(ConstVectorView samples, bool are_last);

 private:
  /// The weights of consecutive input samples in one output sample.
  struct Taps {
    int64_t first;
    Vector weights;
  };
  static Taps LowPassTaps(double centre, double band);

  int from_;
  int to_;
  // The two grids of samples meet again after so many outputs and inputs, and the taps repeat.
  int phases_;
  int stride_;
  std::vector<Taps> taps_;
  Vector held_;  // the input, less its first `dropped_` samples
  int64_t dropped_ = 0;
  int64_t made_ = 0;
};

}  // namespace doppio
