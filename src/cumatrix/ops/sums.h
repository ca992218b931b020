// Public header. Sums along rows and columns. As in Kaldi, the "row sum" adds the rows up.
#pragma once

#include "cumatrix/ops/op.h"

namespace doppio {

/// sum[c] = alpha * (x(0, c) + x(1, c) + ...) + beta * sum[c].
struct AddRowSumMat {
  float alpha = 1;
  ConstMatrixView x;
  float beta = 0;
  VectorView sum;

  std::string_view name() const { return "AddRowSumMat"; }
  void Check() const { RequireOnePerColumn("sum", sum.size(), "x", x); }
  OpCost Cost() const { return {.flops = x.size(), .bytes = x.bytes()}; }
  DOPPIO_HOST_DEVICE float Term(int r, int c) const { return x(r, c); }
  DOPPIO_HOST_DEVICE void Finish(int c, float total) const {
    sum[c] = Blend(alpha, total, beta, sum[c]);
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// sum[c] = x(0, c) + x(1, c) + ..., for a matrix of which only the rounded copy was written.
struct SumRoundedRows {
  Bf16View x;
  VectorView sum;

  std::string_view name() const { return "AddRowSumMat"; }
  void Check() const { RequireOnePerColumn("sum", sum.size(), "x", shape()); }
  OpCost Cost() const { return {.flops = x.size(), .bytes = x.bytes()}; }
  ConstMatrixView shape() const { return {nullptr, x.rows(), x.cols(), 0}; }
  DOPPIO_HOST_DEVICE float Term(int r, int c) const { return ToFloat(x(r, c)); }
  DOPPIO_HOST_DEVICE void Finish(int c, float total) const { sum[c] = total; }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// sum[r] = alpha * (x(r, 0) + x(r, 1) + ...) + beta * sum[r].
struct AddColSumMat {
  float alpha = 1;
  ConstMatrixView x;
  float beta = 0;
  VectorView sum;

  std::string_view name() const { return "AddColSumMat"; }
  void Check() const { RequireOnePerRow("sum", sum.size(), "x", x); }
  OpCost Cost() const { return {.flops = x.size(), .bytes = x.bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const float total = team.Sum(x.cols(), [&](int c) { return x(r, c); });
    team.Once([&] { sum[r] = Blend(alpha, total, beta, sum[r]); });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// diagonal[c] = the sum over r of a(r, c) * b(r, c), which is the diagonal of transposed a
/// times b. `part` leaves out the terms where a has the other sign.
struct DiagMatMat {
  enum class Part { kAll, kPositive, kNegative };

  ConstMatrixView a;
  Part part = Part::kAll;
  ConstMatrixView b;
  VectorView diagonal;

  std::string_view name() const { return "DiagMatMat"; }
  void Check() const {
    RequireSameShape("a", a, "b", b);
    RequireOnePerColumn("diagonal", diagonal.size(), "a", a);
  }
  OpCost Cost() const { return {.flops = 2 * a.size(), .bytes = 2 * a.bytes()}; }
  DOPPIO_HOST_DEVICE float Term(int r, int c) const {
    const float product = a(r, c) * b(r, c);
    return part == Part::kAll || (a(r, c) > 0) == (part == Part::kPositive) ? product : 0;
  }
  DOPPIO_HOST_DEVICE void Finish(int c, float total) const { diagonal[c] = total; }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
