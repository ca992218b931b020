// Public header. Internal: functions of one number, without branches or calls, so that the CPU's
// loops over them are vectorised.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "base/host-device.h"

namespace doppio {

/// e^x within 2 ulp, or 2 + |x| on a GPU. Gives 0 below -88, and stays finite above 88.
DOPPIO_HOST_DEVICE inline float Exp(float x) {
#ifdef __CUDA_ARCH__
  x = (x > 88.0F ? 88.0F : x) * 1.44269504F;
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  // x = n ln 2 + r with |r| <= ln 2 / 2. Adding 1.5 * 2^23 leaves n in the mantissa's low bits.
  constexpr float kRounder = 12582912.0F;
  const float bounded = x > 88.0F ? 88.0F : x;
  const float shifted = bounded * 1.44269504F + kRounder;
  const float n = shifted - kRounder;
  const float r = (bounded - n * 0.693359375F) + n * 2.12194440e-4F;  // ln 2 in two parts

  float series = 1.0F / 5040;
  series = series * r + 1.0F / 720;
  series = series * r + 1.0F / 120;
  series = series * r + 1.0F / 24;
  series = series * r + 1.0F / 6;
  series = series * r + 0.5F;
  series = series * r + 1;
  series = series * r + 1;
  const auto two_to_n = std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127) << 23);
  return x < -87.0F ? 0.0F : series * two_to_n;
#endif
}

/// ln x within 2e-7 + 2 ulp, for a positive x that is no denormal.
DOPPIO_HOST_DEVICE inline float Logarithm(float x) {
#ifdef __CUDA_ARCH__
  return __logf(x);
#else
  // x = 2^n m with m from sqrt(1/2) to sqrt(2), and ln m = 2 atanh(s).
  constexpr int32_t kRootOfHalf = 0x3f3504f3;
  const int32_t n = (std::bit_cast<int32_t>(x) - kRootOfHalf) >> 23;
  const auto m = std::bit_cast<float>(std::bit_cast<int32_t>(x) - n * (1 << 23));
  const float s = (m - 1) / (m + 1);
  const float q = s * s;
  const float series = 1 + q * (1.0F / 3 + q * (1.0F / 5 + q * (1.0F / 7 + q * (1.0F / 9))));
  // The last term is 0, unless x is NaN or infinite.
  return static_cast<float>(n) * 0.693147181F + 2 * s * series + 0 * x;
#endif
}

/// Within 2 ulp. A GPU's exact root has a branch.
DOPPIO_HOST_DEVICE inline float SquareRoot(float x) {
#ifdef __CUDA_ARCH__
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return std::sqrt(x);
#endif
}

/// a / b within 2 ulp, for b from 1e-37 to 1e37. A GPU's exact division has a branch, and takes ten
/// instructions.
DOPPIO_HOST_DEVICE inline float Quotient(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fdividef(a, b);
#else
  return a / b;
#endif
}

DOPPIO_HOST_DEVICE inline float Logistic(float x) { return Quotient(1, 1 + Exp(-x)); }

DOPPIO_HOST_DEVICE inline float HyperbolicTangent(float x) {
  const float e = Exp(x > 0 ? -2 * x : 2 * x);
  const float magnitude = Quotient(1 - e, 1 + e);
  return x > 0 ? magnitude : -magnitude;
}

/// x limited to [-limit, limit]. NaN stays NaN.
DOPPIO_HOST_DEVICE inline float Within(float x, float limit) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1; min.NaN.f32 %0, %0, %2;" : "+f"(x) : "f"(-limit), "f"(limit));
  return x;
#else
  const float above = x < -limit ? -limit : x;
  return above > limit ? limit : above;
#endif
}

/// The same, where a limit of 0 means none.
DOPPIO_HOST_DEVICE inline float Clip(float x, float limit) {
  return Within(x, limit > 0 ? limit : INFINITY);
}

/// Keeps logarithms of probabilities finite, as in Kaldi.
inline constexpr float kProbabilityFloor = 1e-20F;

}  // namespace doppio
