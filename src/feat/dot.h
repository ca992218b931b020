// Sums over short vectors. The pragmas allow the reordering that vector instructions need.
#pragma once

#include "matrix/matrix-view.h"

namespace doppio {

inline float Sum(ConstVectorView x) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (size_t i = 0; i < x.size(); ++i) sum += x[i];  // NOLINT(modernize-loop-convert)
  return sum;
}

/// `b` has at least as many entries as `a`.
inline float Dot(ConstVectorView a, ConstVectorView b) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

}  // namespace doppio
