// Ops that settle how far a step of training goes. What they write is on the device, so a recorded
// step follows a schedule without the host.
#pragma once

#include <cmath>
#include <numbers>

#include "cumatrix/ops/update.h"

namespace doppio {

/// The learning rate of the coming steps: peak x warm-up x (1 + cos(pi x phase)) / 2.
struct RatePlan {
  float peak;
  int warmup_steps = 0;  // over which it rises in a line, from the very first step
  double phase = 0;      // from 0 to 1, where the rate has fallen to nothing
  double phase_per_step = 0;

  /// Without the warm-up.
  DOPPIO_HOST_DEVICE float Rate() const {
    return peak * (1 + cosf(std::numbers::pi_v<float> * fminf(static_cast<float>(phase), 1))) / 2;
  }
};

/// What the updates of one step read.
struct StepScalars {
  float rate = 0;
  float one = 1;  // the rate of parameters that have their own
  float gradient_scale = 1;
  AdamGains adam_gains{};
  int64_t steps = 0;  // with this one
};

/// Counts a step, and works its rate and Adam's gains out.
struct AdvanceRate {
  RatePlan* plan;
  float beta1;
  float beta2;
  StepScalars* scalars;

  std::string_view name() const { return "AdvanceRate"; }
  void Check() const {}
  OpCost Cost() const { return {.bytes = sizeof(RatePlan) + sizeof(StepScalars)}; }
  DOPPIO_HOST_DEVICE void Element(int /*r*/, int /*c*/) const {
    const auto steps = static_cast<float>(++scalars->steps);
    const auto warmup = static_cast<float>(plan->warmup_steps);
    scalars->rate = plan->Rate() * (steps < warmup ? steps / warmup : 1);
    scalars->adam_gains = {-1 / expm1f(steps * logf(beta1)), -1 / expm1f(steps * logf(beta2))};
    plan->phase += plan->phase_per_step;
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// sums[r] = the sum of the squares of row r.
struct SumSquares {
  ConstMatrixView x;
  VectorView sums;

  std::string_view name() const { return "SumSquares"; }
  void Check() const { RequireOnePerRow("sums", sums.size(), "x", x); }
  OpCost Cost() const { return {.flops = 2 * x.size(), .bytes = x.bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const float sum = team.Sum(x.cols(), [&](int c) { return x(r, c) * x(r, c); });
    team.Once([&] { sums[r] = sum; });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// *scale = what brings a vector with these sums of squares down to the length `limit`, or else 1.
struct ClipNorm {
  ConstVectorView squares;
  float limit;
  float* scale;

  std::string_view name() const { return "ClipNorm"; }
  void Check() const { Require(limit > 0, "the limit must be positive but is {}", limit); }
  OpCost Cost() const { return {.flops = std::ssize(squares), .bytes = AsRow(squares).bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int /*r*/) const {
    const int count = static_cast<int>(squares.size());
    const float norm = sqrtf(team.Sum(count, [&](int i) { return squares[i]; }));
    team.Once([&] { *scale = norm > limit ? limit / norm : 1; });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
