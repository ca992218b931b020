// Public header. Element-wise arithmetic, in place on y.
#pragma once

#include <cmath>

#include "cumatrix/ops/op.h"
#include "cumatrix/scalar-math.h"

namespace doppio {

/// y = value.
struct Set {
  float value;
  MixedView y;

  std::string_view name() const { return "Set"; }
  void Check() const {}
  OpCost Cost() const { return {.bytes = y.stored_bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const { y.Store(r, c, value); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// y = alpha * x + beta * y.
struct AddMat {
  float alpha = 1;
  ConstMatrixView x;
  float beta = 1;
  MixedView y;

  std::string_view name() const { return "AddMat"; }
  void Check() const { RequireSameShape("x", x, "y", y); }
  OpCost Cost() const {
    return {.flops = 2 * y.size(), .bytes = (beta == 0 ? 1 : 2) * x.bytes() + y.stored_bytes()};
  }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const {
    y.Store(r, c, Blend(alpha, x(r, c), beta, y(r, c)));
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// y = alpha * x + beta * y, for vectors.
struct AddVec {
  float alpha = 1;
  ConstVectorView x;
  float beta = 1;
  VectorView y;

  std::string_view name() const { return "AddVec"; }
  void Check() const { AsMatrices().Check(); }
  OpCost Cost() const { return AsMatrices().Cost(); }
  void RunCpu() const { AsMatrices().RunCpu(); }
  void RunCuda(CudaStream& stream) const { AsMatrices().RunCuda(stream); }
  AddMat AsMatrices() const { return {alpha, AsRow(x), beta, AsRow(y)}; }
};

/// Adds alpha * row to every row of y.
struct AddVecToRows {
  float alpha = 1;
  ConstVectorView row;
  MixedView y;

  std::string_view name() const { return "AddVecToRows"; }
  void Check() const { RequireOnePerColumn("row", row.size(), "y", y); }
  OpCost Cost() const { return {.flops = y.size(), .bytes = y.bytes() + y.stored_bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const { y.Store(r, c, y(r, c) + alpha * row[c]); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// Multiplies column c of y by scale[c].
struct MulColsVec {
  ConstVectorView scale;
  MixedView y;

  std::string_view name() const { return "MulColsVec"; }
  void Check() const { RequireOnePerColumn("scale", scale.size(), "y", y); }
  OpCost Cost() const { return {.flops = y.size(), .bytes = y.bytes() + y.stored_bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const { y.Store(r, c, y(r, c) * scale[c]); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// Divides row r of y by divisor[r].
struct DivRowsVec {
  ConstVectorView divisor;
  MixedView y;

  std::string_view name() const { return "DivRowsVec"; }
  void Check() const { RequireOnePerRow("divisor", divisor.size(), "y", y); }
  OpCost Cost() const { return {.flops = y.size(), .bytes = y.bytes() + y.stored_bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const { y.Store(r, c, y(r, c) / divisor[r]); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// y = ln(y + floor).
struct ApplyLog {
  float floor = 0;
  MatrixView y;

  std::string_view name() const { return "ApplyLog"; }
  void Check() const {}
  OpCost Cost() const { return {.flops = 2 * y.size(), .bytes = 2 * y.bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const { y(r, c) = logf(y(r, c) + floor); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// Brings y's rounded copy up to date, after an op that writes floats alone.
struct RoundToBf16 {
  MixedView y;

  std::string_view name() const { return "RoundToBf16"; }
  void Check() const { RequireSameShape("y", y, "its rounded copy", y.rounded()); }
  OpCost Cost() const { return {.bytes = y.stored_bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const { y.rounded()(r, c) = ToBf16(y(r, c)); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// *counter += by. Counters on the device let a replayed step differ from the one before.
struct AdvanceCounter {
  int* counter;
  int by = 1;

  std::string_view name() const { return "AdvanceCounter"; }
  void Check() const {}
  OpCost Cost() const { return {}; }
  DOPPIO_HOST_DEVICE void Element(int /*r*/, int /*c*/) const {
    *counter = static_cast<int>(static_cast<unsigned>(*counter) + by);  // may wrap around
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
