// A LayerNorm with the ReLU before it and the dropout after it, as one op in each direction.
#pragma once

#include "cumatrix/ops/activations.h"
#include "cumatrix/ops/arithmetic.h"
#include "cumatrix/ops/layer-norm.h"
#include "cumatrix/ops/row-blocks.h"
#include "cumatrix/ops/sums.h"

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

/// The dropout of y_diff, which it may overwrite; then `norm`, which reads that. With
/// `follows_relu`, norm.x is a ReLU's output, and norm.x_diff the derivative at its input.
struct DiffLayerNormBlock {
  MatrixView y_diff;
  DropoutMask dropout;
  DiffLayerNorm norm;
  bool follows_relu;
  /// Optional. The rows of each add up to a gradient, which saves a second pass over x and y_diff.
  MatrixView gain_terms;
  MatrixView bias_terms;
  bool needs_floats = true;

  /// A GPU runs a block for each row of terms. It needs some hundreds to be busy, and with four
  /// rows of the batch for each, the terms are a small part of the traffic.
  static int RowsOfTerms(bool is_gpu, int rows) {
    return std::min(rows, is_gpu ? std::max(256, CeilDiv(rows, 4)) : 1);
  }

  std::string_view name() const {
    if (!dropout.drops()) return follows_relu ? "DiffLayerNorm+DiffRelu" : "DiffLayerNorm";
    return follows_relu ? "Dropout+DiffLayerNorm+DiffRelu" : "Dropout+DiffLayerNorm";
  }
  void Check() const {
    norm.Check();
    Require(norm.y_diff.data() == y_diff.data(), "the norm must read y_diff");
    RequireSameShape("gain_terms", gain_terms, "bias_terms", bias_terms);
    Require(gain_terms.empty() || gain_terms.cols() == y_diff.cols(),
            "the terms are {} x {}, but x has {} columns", gain_terms.rows(), gain_terms.cols(),
            y_diff.cols());
  }
  OpCost Cost() const {
    return norm.Cost() + OpCost{gain_terms.empty() ? 0 : 4 * y_diff.size(), 2 * gain_terms.bytes()};
  }
  template <typename Run>
  void ForEachPart(const Run& run) const {
    if (dropout.drops()) run(dropout.AsOp(y_diff, y_diff));
    if (!gain_terms.empty()) {
      for (const MatrixView terms : {gain_terms, bias_terms})
        run(Set{.value = 0, .y = terms.RowRange(1, terms.rows() - 1)});
      run(LayerNormGradient{norm.x, norm.moments, y_diff, gain_terms.Row(0)});
      run(AddRowSumMat{.x = y_diff, .sum = bias_terms.Row(0)});
    }
    run(norm);
    if (follows_relu) run(DiffRelu{.y = norm.x, .y_diff = norm.x_diff, .x_diff = norm.x_diff});
  }
  void RunCpu() const {
    ForEachPart([](const auto& op) { op.RunCpu(); });
  }
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
