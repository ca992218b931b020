// Public header.
#pragma once

#include <vector>

#include "base/command-line.h"
#include "matrix/matrix.h"

namespace doppio {

/// Frequencies are in Hz.
struct MelOptions {
  int num_bins = 23;
  float low_freq = 20;
  float high_freq = 0;  // if not positive, added to the Nyquist frequency
  float vtln_low = 100;
  float vtln_high = -500;  // if negative, added to the Nyquist frequency
  bool debug = false;

  void Register(CommandLine& command_line);
};

/// In Hz. Filter b rises from entry b to b + 1 and falls to b + 2.
std::vector<double> MelCorners(const MelOptions& options, float sample_frequency);

/// Overlapping triangular filters with peaks of 1, evenly spaced on the mel scale.
class MelBanks {
 public:
  /// A `vtln_warp` other than 1 moves the filters to make up for the length of a speaker's vocal
  /// tract: those in the middle of the range go from f to f / vtln_warp.
  MelBanks(const MelOptions& options, float sample_frequency, int fft_size, float vtln_warp);

  float vtln_warp() const { return vtln_warp_; }

  /// `spectrum` has fft_size / 2 bins; `energies` gets a value for each filter.
  void Apply(ConstVectorView spectrum, VectorView energies) const;

 private:
  /// The part of a triangle that is not zero.
  struct Filter {
    int first_bin = 0;
    Vector weights;
  };

  float vtln_warp_;
  std::vector<Filter> filters_;
};

}  // namespace doppio
