// Public header. Sums of probabilities that are kept as logarithms.
#pragma once

#include "cumatrix/scalar-math.h"

namespace doppio {

/// In place of ln 0, which would give NaN when it is taken from itself.
inline constexpr float kLogOfZero = -1e30F;

/// ln(e^a + e^b + e^c).
DOPPIO_HOST_DEVICE inline float LogSum(float a, float b, float c) {
  const float top = a > b ? (a > c ? a : c) : (b > c ? b : c);
  return top + Logarithm(Exp(a - top) + Exp(b - top) + Exp(c - top));
}

}  // namespace doppio
