// A LayerNorm with the ReLU before it and the dropout after it, as one op in each direction.
#pragma once

#include "cumatrix/ops/activations.h"
#include "cumatrix/ops/layer-norm.h"
#include "cumatrix/ops/row-blocks.h"
#include "cumatrix/ops/update.h"

namespace doppio {

/// `norm`, and then the dropout of its y, in place.
struct LayerNormBlock {
  LayerNorm norm;
  DropoutMask dropout;
  bool needs_floats = true;  // if not, and y has a rounded copy, they may stay unwritten

  std::string_view name() const { return dropout.drops() ? "LayerNorm+Dropout" : "LayerNorm"; }
  void Check() const { norm.Check(); }
  OpCost Cost() const { return norm.Cost(); }
  /// Calls run(op) for each of the ops that this stands for.
  template <typename Run>
  void ForEachPart(const Run& run) const {
    run(norm);
    if (dropout.drops()) run(dropout.AsOp(norm.y, norm.y));
  }
  void RunCpu() const {
    ForEachPart([](const auto& op) { op.RunCpu(); });
  }
  void RunCuda(CudaStream& stream) const;
};

/// The dropout of y_diff, in place, since the gradients need it too; then `norm`, which reads that.
/// With `follows_relu`, norm.x is a ReLU's output, and norm.x_diff the derivative at its input.
struct DiffLayerNormBlock {
  MatrixView y_diff;
  DropoutMask dropout;
  DiffLayerNorm norm;
  bool follows_relu;
  bool needs_floats = true;

  std::string_view name() const {
    if (!dropout.drops()) return follows_relu ? "DiffLayerNorm+DiffRelu" : "DiffLayerNorm";
    return follows_relu ? "Dropout+DiffLayerNorm+DiffRelu" : "Dropout+DiffLayerNorm";
  }
  void Check() const {
    norm.Check();
    Require(norm.y_diff.data() == y_diff.data(), "the norm must read y_diff");
  }
  OpCost Cost() const {
    return norm.Cost() + OpCost{.bytes = dropout.drops() ? y_diff.bytes() : 0};
  }
  template <typename Run>
  void ForEachPart(const Run& run) const {
    if (dropout.drops()) run(dropout.AsOp(y_diff, y_diff));
    run(norm);
    if (follows_relu) run(DiffRelu{.y = norm.x, .y_diff = norm.x_diff, .x_diff = norm.x_diff});
  }
  void RunCpu() const {
    ForEachPart([](const auto& op) { op.RunCpu(); });
  }
  void RunCuda(CudaStream& stream) const;
};

/// The gradients of a LayerNorm's gain and bias, and a step along each.
struct LayerNormUpdate {
  struct Gradients {
    float of_gain;
    float of_bias;

    DOPPIO_HOST_DEVICE void operator+=(const Gradients& other) {
      of_gain += other.of_gain;
      of_bias += other.of_bias;
    }
  };

  ConstMatrixView x;
  std::span<const RowMoments> moments;
  ConstMatrixView y_diff;
  UpdateTarget gain;
  UpdateTarget bias;

  std::string_view name() const { return "LayerNormGradient+AddRowSumMat+Update"; }
  void Check() const {
    RequireSameShape("x", x, "y_diff", y_diff);
    RequireOnePerRow("moments", moments.size(), "x", x);
    for (const UpdateTarget& target : {gain, bias}) {
      RequireSameShape("a row of x", x.RowRange(0, 1), "value", target.value);
      target.Check();
    }
  }
  OpCost Cost() const { return gain.Cost() + bias.Cost() + OpCost{5 * x.size(), 2 * x.bytes()}; }
  DOPPIO_HOST_DEVICE Gradients Term(int r, int c) const {
    return {y_diff(r, c) * moments[r].Normalise(x(r, c)), y_diff(r, c)};
  }
  DOPPIO_HOST_DEVICE void Finish(int c, const Gradients& sums) const {
    gain.Step(0, c, sums.of_gain);
    bias.Step(0, c, sums.of_bias);
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
