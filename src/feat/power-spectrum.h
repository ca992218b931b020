// Public header.
#pragma once

#include <memory>

#include "matrix/matrix.h"

namespace doppio {

/// |X[k]|^2 of the unscaled DFT of real frames, by KISS FFT.
class PowerSpectrum {
 public:
  /// `size` may be any number from 2 up; those with small prime factors are fastest.
  explicit PowerSpectrum(int size);
  ~PowerSpectrum();

  /// `frame` has `size` samples. `power` gets the size / 2 bins below the Nyquist frequency.
  void Compute(ConstVectorView frame, VectorView power);

 private:
  class Fft;
  std::unique_ptr<Fft> fft_;
};

}  // namespace doppio
