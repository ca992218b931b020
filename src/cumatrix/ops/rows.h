// Ops that pick from each row, or scale it by a number of its own.
#pragma once

#include <cmath>
#include <span>

#include "cumatrix/ops/op.h"
#include "cumatrix/scalar-math.h"

namespace doppio {

/// Column c of y = column columns[c] of x.
struct CopyCols {
  ConstMatrixView x;
  std::span<const int> columns;
  MixedView y;

  std::string_view name() const { return "CopyCols"; }
  void Check() const {
    RequireOnePerColumn("columns", columns.size(), "y", y);
    RequireSameShape("a column of x", x.ColRange(0, 1), "one of y", y.ColRange(0, 1));
  }
  OpCost Cost() const { return {.bytes = y.bytes() + y.stored_bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const { y.Store(r, c, x(r, columns[c])); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// out = in over the length of that row of x, or 0 if it has none.
struct DivideByLength {
  ConstMatrixView x;
  ConstMatrixView in;
  MixedView out;

  std::string_view name() const { return "DivideByLength"; }
  void Check() const {
    RequireSameShape("x", x, "in", in);
    RequireSameShape("x", x, "out", out);
  }
  OpCost Cost() const { return {.flops = 3 * x.size(), .bytes = x.bytes() + out.stored_bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const float length = sqrtf(team.Sum(x.cols(), [&](int c) { return x(r, c) * x(r, c); }));
    const float scale = length == 0 ? 0 : 1 / length;
    team.ForEach(x.cols(), [&](int c) { out.Store(r, c, scale * in(r, c)); });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// y = x times that row's entry of `scales`, a matrix of one column, + beta * y.
struct AddScaledRows {
  ConstMatrixView scales;
  ConstMatrixView x;
  float beta = 0;
  MixedView y;

  std::string_view name() const { return "AddScaledRows"; }
  void Check() const {
    RequireSameShape("scales", scales, "a column of x", x.ColRange(0, 1));
    RequireSameShape("x", x, "y", y);
  }
  OpCost Cost() const { return {.flops = 2 * y.size(), .bytes = x.bytes() + y.stored_bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const {
    y.Store(r, c, Blend(scales(r, 0), x(r, c), beta, y(r, c)));
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// dots, a matrix of one column, = alpha * the product of each row of a with that of b.
struct DotRows {
  float alpha = 1;
  ConstMatrixView a;
  ConstMatrixView b;
  MatrixView dots;

  std::string_view name() const { return "DotRows"; }
  void Check() const {
    RequireSameShape("a", a, "b", b);
    RequireSameShape("dots", dots, "a column of a", a.ColRange(0, 1));
  }
  OpCost Cost() const { return {.flops = 2 * a.size(), .bytes = 2 * a.bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const float dot = team.Sum(a.cols(), [&](int c) { return a(r, c) * b(r, c); });
    team.Once([&] { dots(r, 0) = alpha * dot; });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// floored = x, but at least kProbabilityFloor; and all of a row of y = the entropy of that row.
struct RowEntropy {
  ConstMatrixView x;
  MatrixView floored;
  MatrixView y;

  std::string_view name() const { return "RowEntropy"; }
  void Check() const {
    RequireSameShape("x", x, "floored", floored);
    RequireSameShape("a column of x", x.ColRange(0, 1), "one of y", y.ColRange(0, 1));
  }
  OpCost Cost() const { return {.flops = 4 * x.size(), .bytes = 2 * x.bytes() + y.bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    team.ForEach(x.cols(), [&](int c) {
      floored(r, c) = x(r, c) < kProbabilityFloor ? float{kProbabilityFloor} : x(r, c);
    });
    const float sum =
        team.Sum(x.cols(), [&](int c) { return floored(r, c) * logf(floored(r, c)); });
    team.ForEach(y.cols(), [&](int c) { y(r, c) = -sum; });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
