#pragma once

#include "matrix/matrix.h"

namespace doppio {

/// Sums a recording's channels, as loud as the loudest of them. One that is wired the other way
/// round is turned over, since it would cancel the rest.
class ChannelMixer {
 public:
  /// `channels` is channels x time. The recording may come in pieces, and each is mixed by what is
  /// known so far.
  Vector Mix(ConstMatrixView channels);

 private:
  std::vector<double> energies_;    // of each channel
  std::vector<double> agreements_;  // its dot product with the sum of those before it
  double sum_energy_ = 0;
};

}  // namespace doppio
