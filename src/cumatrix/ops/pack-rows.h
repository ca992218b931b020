#pragma once

#include <span>

#include "cumatrix/ops/op.h"

namespace doppio {

/// Row r of y = row rows[r] of x. checks[r] = 0, or NaN if that row holds NaN or infinity.
struct PackRows {
  ConstMatrixView x;
  std::span<const int> rows;
  MatrixView y;
  VectorView checks;

  std::string_view name() const { return "PackRows"; }
  void Check() const {
    RequireOnePerRow("rows", rows.size(), "y", y);
    RequireOnePerRow("checks", checks.size(), "y", y);
    RequireSameShape("a row of x", x.RowRange(0, 1), "one of y", y.RowRange(0, 1));
  }
  OpCost Cost() const { return {.flops = 2 * y.size(), .bytes = 2 * y.bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const float* from = &x(rows[r], 0);
    const float check = team.Sum(y.cols(), [&](int c) { return 0 * from[c]; });
    team.ForEach(y.cols(), [&](int c) { y(r, c) = from[c]; });
    team.Once([&] { checks[r] = check; });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
