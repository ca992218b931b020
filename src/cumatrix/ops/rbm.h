// The ops of contrastive divergence that no other training has.
#pragma once

#include <cmath>
#include <span>

#include "cumatrix/ops/dropout.h"
#include "cumatrix/ops/losses.h"
#include "cumatrix/weights-view.h"

namespace doppio {

/// y = 1 with the probability x and else 0; or for Gaussian units, x plus a standard normal number.
struct SampleUnits {
  ConstMatrixView x;
  bool is_gaussian;
  uint64_t key;
  const int* step;  // on the device
  MixedView y;

  std::string_view name() const { return "SampleUnits"; }
  void Check() const { RequireSameShape("x", x, "y", y); }
  OpCost Cost() const { return {.flops = y.size(), .bytes = x.bytes() + y.stored_bytes()}; }
  DOPPIO_HOST_DEVICE uint64_t Sequence(int r) const { return RandomSequence(*step, r); }
  DOPPIO_HOST_DEVICE void Apply(int r, int c, uint32_t random) const {
    if (!is_gaussian) return y.Store(r, c, UnitInterval(random) < x(r, c) ? 1 : 0);
    // Box and Muller's method, with 20 bits for the radius and 12 for the angle.
    const float radius = sqrtf(-2 * logf((static_cast<float>(random >> 12) + 0.5F) * 0x1p-20F));
    y.Store(r, c,
            x(r, c) + radius * cosf(6.28318531F * 0x1p-12F * static_cast<float>(random & 0xfff)));
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// error = data - rebuilt, whose half square is added to `sums`. A row of `moments` gets the sum
/// and the sum of squares of the data, and then those of the rebuilt data.
struct ScoreReconstruction {
  ConstMatrixView data;
  ConstMatrixView rebuilt;
  MatrixView error;
  MatrixView moments;
  std::span<LossSums> sums;

  std::string_view name() const { return "ScoreReconstruction"; }
  void Check() const {
    RequireSameShape("data", data, "rebuilt", rebuilt);
    RequireSameShape("data", data, "error", error);
    Require(moments.rows() == data.rows() && moments.cols() == 4, "moments must be {} x 4",
            data.rows());
    RequireOnePerRow("sums", sums.size(), "data", data);
  }
  OpCost Cost() const { return {.flops = 9 * data.size(), .bytes = 3 * data.bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const auto sum_of_squares = [&](ConstMatrixView x) {
      return team.Sum(x.cols(), [&](int c) { return x(r, c) * x(r, c); });
    };
    team.ForEach(data.cols(), [&](int c) { error(r, c) = data(r, c) - rebuilt(r, c); });
    const float squares = sum_of_squares(error);
    team.Once([&] {
      sums[r].loss += 0.5 * squares;
      sums[r].frames += 1;
    });
    for (int i = 0; i < 2; ++i) {
      const ConstMatrixView x = i == 0 ? data : rebuilt;
      const float first = team.Sum(x.cols(), [&](int c) { return x(r, c); });
      const float second = sum_of_squares(x);
      team.Once([&] {
        moments(r, 2 * i) = first;
        moments(r, 2 * i + 1) = second;
      });
    }
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// What steers an update. It is on the device, so that a recorded step can follow it.
struct RbmControl {
  float rate;
  float momentum;
  float shrink;  // 0 for an ordinary step
  int shrinks;   // so far
};

/// Gaussian units can run away. If the rebuilt data vary over twice as much as the data, this has
/// the next update shrink the model in place of a step, and lowers the rate.
struct GuardRbm {
  ConstMatrixView moments;  // from ScoreReconstruction
  int dim;
  RbmControl* control;

  std::string_view name() const { return "GuardRbm"; }
  void Check() const {}
  OpCost Cost() const { return {.flops = moments.size(), .bytes = moments.bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int /*r*/) const {
    const auto mean = [&](int c) {
      return team.Sum(moments.rows(), [&](int r) { return moments(r, c); }) / dim / moments.rows();
    };
    const auto deviation = [&](int c) {
      const float first = mean(c);
      return sqrtf(mean(c + 1) - first * first);
    };
    const float of_data = deviation(0);
    const float of_rebuilt = deviation(2);
    team.Once([&] {
      const bool runs_away = of_data > 0 && of_rebuilt > 2 * of_data;
      control->shrink = runs_away ? of_data / of_rebuilt : 0;
      control->rate *= runs_away ? 0.9F : 1;
      control->shrinks += runs_away ? 1 : 0;
    });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// velocity = momentum * velocity + rate * (statistics / rows - l2 * value); value += velocity.
struct RbmUpdate {
  static constexpr std::string_view kNameAfterProduct = "AddMatMat+RbmUpdate";

  ConstMatrixView statistics;
  int rows;
  float l2;
  const RbmControl* control;
  WeightsView value;
  MatrixView velocity;

  std::string_view name() const { return "RbmUpdate"; }
  void Check() const {
    RequireSameShape("statistics", statistics, "value", value);
    RequireSameShape("velocity", velocity, "value", value);
  }
  OpCost Cost() const { return {.flops = 7 * value.size(), .bytes = 5 * value.bytes()}; }
  ConstMatrixView input() const { return statistics; }
  DOPPIO_HOST_DEVICE void Apply(const RbmControl& now, float sum, float& weight,
                                float& step) const {
    step = now.momentum * step + now.rate * (sum / rows - l2 * weight);
    weight = now.shrink > 0 ? now.shrink * weight : weight + step;
    step = now.shrink > 0 ? 0 : step;
  }
  DOPPIO_HOST_DEVICE void Take(int r, int c, float sum) const {
    float weight = value(r, c);
    float step = velocity(r, c);
    Apply(*control, sum, weight, step);
    velocity(r, c) = step;
    value.Store(r, c, weight);
  }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const { Take(r, c, statistics(r, c)); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
