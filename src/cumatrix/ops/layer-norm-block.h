// A LayerNorm with the ReLU before it and the dropout after it, as one op in each direction.
#pragma once

#include "cumatrix/ops/activations.h"
#include "cumatrix/ops/layer-norm.h"
#include "cumatrix/ops/row-blocks.h"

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

}  // namespace doppio
