// The gradient of a TDNN's weights, for all time offsets in one pass over the wider of its two
// signals.
#pragma once

#include <vector>

#include "cumatrix/gpu-limits.h"
#include "cumatrix/ops/add-mat-mat.h"

namespace doppio {

/// For each tap, c = a' b over the rows that the two share; with `transposes`, c = b' a. It is for
/// GPUs on which it Fits().
struct TapProducts {
  static constexpr int kMostBoxes = 6;        // of all b's columns
  static constexpr int kMostWideCols = 4096;  // so that all sums fit a stream's workspace

  struct Tap {
    Factor b;
    int first_row;  // of a, beside which b's first lies
    MatrixView c;
  };

  Factor a;
  std::vector<Tap> taps;  // whose b have one width
  bool transposes = false;

  bool Fits(const GpuLimits& limits) const;

  std::string_view name() const { return "AddMatMat"; }
  void Check() const {
    for (const auto& [b, first_row, c] : taps) {
      Require(
          first_row >= 0 && first_row + b.rows() <= a.rows() && b.cols() == taps.front().b.cols(),
          "{} x {} from row {} on doesn't suit {} x {}", b.rows(), b.cols(), first_row, a.rows(),
          a.cols());
      const auto [rows, cols] =
          transposes ? std::pair(b.cols(), a.cols()) : std::pair(a.cols(), b.cols());
      RequireSameShape("c", c, "the product", ConstMatrixView(nullptr, rows, cols, 0));
    }
  }
  OpCost Cost() const {
    OpCost cost{.bytes = a.bytes() + taps.front().b.bytes()};
    for (const Tap& tap : taps)
      cost = cost + OpCost{2 * tap.c.size() * tap.b.rows(), tap.c.bytes()};
    return cost;
  }
  void RunCpu() const { Fail("the CPU takes the products one by one"); }
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
