// Public header. Cutting a signal into overlapping, windowed frames.
#pragma once

#include <string>

#include "base/command-line.h"
#include "matrix/matrix.h"

namespace doppio {

struct FrameOptions {
  float sample_frequency = 16000;  // Hz
  float frame_length = 25;         // ms
  float frame_shift = 10;          // ms
  bool snip_edges = true;
  bool remove_dc_offset = true;
  float preemphasis_coefficient = 0.97F;
  std::string window_type = "povey";
  float blackman_coeff = 0.42F;

  void Register(CommandLine& command_line);
};

/// The steps from a signal to a frame that is ready for the FFT, in their order. They are apart
/// because dither and the energy come between them. Every `frame` has length() samples.
class Framer {
 public:
  explicit Framer(const FrameOptions& options);

  /// Samples in a frame.
  int length() const { return length_; }
  /// Samples from one frame to the next.
  int shift() const { return shift_; }

  /// The sample in the middle of the first frame.
  int first_centre() const { return (options_.snip_edges ? length_ : shift_) / 2; }

  int CountFrames(int samples) const;

  /// Copies frame `t`. Beyond its ends the signal is mirrored.
  void Cut(ConstVectorView signal, int t, VectorView frame) const;

  /// Subtracts the frame's mean, if the options ask for that.
  void RemoveOffset(VectorView frame) const;

  /// Applies pre-emphasis and the window. `out` must not overlap `frame`.
  void Shape(ConstVectorView frame, VectorView out) const;

 private:
  FrameOptions options_;
  int length_;
  int shift_;
  Vector window_;
};

}  // namespace doppio
