#pragma once

#include <cstdint>
#include <string_view>

#include "matrix/matrix-view.h"

namespace doppio {

/// Faint white noise, which keeps the logarithm of digital silence in range. It depends on the
/// utterance's key alone, so features don't change with the order or the splitting of a list.
class Dither {
 public:
  Dither(std::string_view key, float deviation);

  /// Adds fresh noise to every sample.
  void AddTo(VectorView samples);
  /// Passes over the noise of so many samples.
  void Skip(int64_t samples);

 private:
  uint64_t state_;
  float deviation_;
};

}  // namespace doppio
