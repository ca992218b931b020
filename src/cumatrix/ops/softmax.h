// Public header.
#pragma once

#include <span>

#include "cumatrix/ops/op.h"
#include "cumatrix/scalar-math.h"

namespace doppio {

/// The softmax of one row, as a function of the column.
template <typename Logit>
class SoftmaxRow {
 public:
  /// Makes two passes over logit(0) ... logit(cols - 1).
  template <typename Team>
  DOPPIO_HOST_DEVICE SoftmaxRow(Team team, int cols, Logit logit)
      : logit_(logit), top_(team.ArgMax(cols, logit)) {
    scale_ = 1 / team.Sum(cols, [&](int c) { return Exp(logit(c) - top_.value); });
  }

  DOPPIO_HOST_DEVICE float operator()(int c) const { return scale_ * Exp(logit_(c) - top_.value); }
  DOPPIO_HOST_DEVICE int best() const { return top_.index; }

 private:
  Logit logit_;
  Maximum top_;
  float scale_;
};

/// Each row of y = the softmax of that row of x. x may be y.
struct Softmax {
  ConstMatrixView x;
  MixedView y;

  std::string_view name() const { return "Softmax"; }
  void Check() const { RequireSameShape("x", x, "y", y); }
  OpCost Cost() const { return {.flops = 5 * y.size(), .bytes = x.bytes() + y.stored_bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const SoftmaxRow softmax(team, x.cols(), [&](int c) { return x(r, c); });
    team.ForEach(x.cols(), [&](int c) { y.Store(r, c, softmax(c)); });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// ids[r] = the first column that holds the largest value of row r.
struct FindRowMaxId {
  ConstMatrixView x;
  std::span<int> ids;

  std::string_view name() const { return "FindRowMaxId"; }
  void Check() const { RequireOnePerRow("ids", ids.size(), "x", x); }
  OpCost Cost() const { return {.flops = x.size(), .bytes = x.bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const Maximum top = team.ArgMax(x.cols(), [&](int c) { return x(r, c); });
    team.Once([&] { ids[r] = top.index; });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
