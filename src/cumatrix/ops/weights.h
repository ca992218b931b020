// Ops that move a parameter's values, which may be split, to and from plain floats.
#pragma once

#include "cumatrix/ops/op.h"
#include "cumatrix/weights-view.h"

namespace doppio {

/// y = weights.
struct ReadWeights {
  WeightsView weights;
  MatrixView y;

  std::string_view name() const { return "ReadWeights"; }
  void Check() const { RequireSameShape("weights", weights, "y", y); }
  OpCost Cost() const { return {.bytes = 2 * y.bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const { y(r, c) = weights(r, c); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// weights = x.
struct WriteWeights {
  ConstMatrixView x;
  WeightsView weights;

  std::string_view name() const { return "WriteWeights"; }
  void Check() const { RequireSameShape("x", x, "weights", weights); }
  OpCost Cost() const { return {.bytes = 2 * x.bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const { weights.Store(r, c, x(r, c)); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
