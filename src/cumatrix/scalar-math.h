// Public header. Functions of one number, without branches or calls, so that the CPU's loops over
// them are vectorised.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "base/host-device.h"

namespace doppio {

/// e^x within 2 ulp. Gives 0 below -87, and stays finite above 88.
DOPPIO_HOST_DEVICE inline float Exp(float x) {
#ifdef __CUDA_ARCH__
  return x < -87.0F ? 0.0F : expf(x > 88.0F ? 88.0F : x);  // the GPU has an instruction for 2^x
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

DOPPIO_HOST_DEVICE inline float Logistic(float x) { return 1 / (1 + Exp(-x)); }

DOPPIO_HOST_DEVICE inline float HyperbolicTangent(float x) {
  const float e = Exp(x > 0 ? -2 * x : 2 * x);
  const float magnitude = (1 - e) / (1 + e);
  return x > 0 ? magnitude : -magnitude;
}

/// x limited to [-limit, limit]; a limit of 0 means none. NaN stays NaN.
DOPPIO_HOST_DEVICE inline float Clip(float x, float limit) {
  const float above = x < -limit ? -limit : x;
  const float within = above > limit ? limit : above;
  return limit > 0 ? within : x;
}

/// Keeps logarithms of probabilities finite, as in Kaldi.
inline constexpr float kProbabilityFloor = 1e-20F;

}  // namespace doppio
