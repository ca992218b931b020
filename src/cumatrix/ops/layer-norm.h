// Public header. Layer normalisation (Ba, Kiros and Hinton, 2016) and its derivatives.
#pragma once

#include <cmath>
#include <span>

#include "cumatrix/ops/op.h"

namespace doppio {

/// What gives one row zero mean and unit variance.
struct RowMoments {
  float mean;
  float scale;  // 1 / sqrt(variance + epsilon)

  DOPPIO_HOST_DEVICE float Normalise(float x) const { return (x - mean) * scale; }
};

/// y = gain * (each row of x, normalised) + bias. The moments are kept for the derivatives.
struct LayerNorm {
  ConstMatrixView x;
  ConstVectorView gain;
  ConstVectorView bias;
  float epsilon;
  std::span<RowMoments> moments;
  MixedView y;

  std::string_view name() const { return "LayerNorm"; }
  void Check() const {
    RequireSameShape("x", x, "y", y);
    RequireOnePerColumn("gain", gain.size(), "x", x);
    RequireOnePerColumn("bias", bias.size(), "x", x);
    RequireOnePerRow("moments", moments.size(), "x", x);
  }
  OpCost Cost() const { return {.flops = 8 * x.size(), .bytes = x.bytes() + y.stored_bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const int cols = x.cols();
    const float mean = team.Sum(cols, [&](int c) { return x(r, c); }) / cols;
    const float squares =
        team.Sum(cols, [&](int c) { return (x(r, c) - mean) * (x(r, c) - mean); });
    const RowMoments row{mean, 1 / sqrtf(squares / cols + epsilon)};
    team.ForEach(cols, [&](int c) { y.Store(r, c, gain[c] * row.Normalise(x(r, c)) + bias[c]); });
    team.Once([&] { moments[r] = row; });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// With n the normalised row and d = gain * y_diff, x_diff = scale * (d - mean(d) - n mean(n d)).
struct DiffLayerNorm {
  ConstMatrixView x;
  ConstVectorView gain;
  std::span<const RowMoments> moments;
  ConstMatrixView y_diff;
  MixedView x_diff;

  std::string_view name() const { return "DiffLayerNorm"; }
  void Check() const {
    RequireSameShape("x", x, "y_diff", y_diff);
    RequireSameShape("x", x, "x_diff", x_diff);
    RequireOnePerColumn("gain", gain.size(), "x", x);
    RequireOnePerRow("moments", moments.size(), "x", x);
  }
  OpCost Cost() const {
    return {.flops = 10 * x.size(), .bytes = 2 * x.bytes() + x_diff.stored_bytes()};
  }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const int cols = x.cols();
    const RowMoments row = moments[r];
    const auto n = [&](int c) { return row.Normalise(x(r, c)); };
    const auto d = [&](int c) { return gain[c] * y_diff(r, c); };
    const float mean = team.Sum(cols, d) / cols;
    const float along = team.Sum(cols, [&](int c) { return n(c) * d(c); }) / cols;
    team.ForEach(cols,
                 [&](int c) { x_diff.Store(r, c, row.scale * (d(c) - mean - n(c) * along)); });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// The gain's gradient: the sum over the rows of y_diff times the normalised x.
struct LayerNormGradient {
  ConstMatrixView x;
  std::span<const RowMoments> moments;
  ConstMatrixView y_diff;
  VectorView gradient;

  std::string_view name() const { return "LayerNormGradient"; }
  void Check() const {
    RequireSameShape("x", x, "y_diff", y_diff);
    RequireOnePerColumn("gradient", gradient.size(), "x", x);
    RequireOnePerRow("moments", moments.size(), "x", x);
  }
  OpCost Cost() const { return {.flops = 4 * x.size(), .bytes = 2 * x.bytes()}; }
  DOPPIO_HOST_DEVICE float Term(int r, int c) const {
    return y_diff(r, c) * moments[r].Normalise(x(r, c));
  }
  DOPPIO_HOST_DEVICE void Finish(int c, float sum) const { gradient[c] = sum; }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
