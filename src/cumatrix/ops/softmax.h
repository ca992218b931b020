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

/// The true derivative: x_diff = y * (y_diff - the sum of y * y_diff over the row).
struct DiffSoftmax {
  ConstMatrixView y;
  ConstMatrixView y_diff;
  MixedView x_diff;

  std::string_view name() const { return "DiffSoftmax"; }
  void Check() const {
    RequireSameShape("y", y, "y_diff", y_diff);
    RequireSameShape("y", y, "x_diff", x_diff);
  }
  OpCost Cost() const {
    return {.flops = 4 * y.size(), .bytes = 2 * y.bytes() + x_diff.stored_bytes()};
  }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const float mean = team.Sum(y.cols(), [&](int c) { return y(r, c) * y_diff(r, c); });
    team.ForEach(y.cols(), [&](int c) { x_diff.Store(r, c, y(r, c) * (y_diff(r, c) - mean)); });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// x_diff = y_diff * (1 - its row's sum). Under cross-entropy that sum is 0 in the block of a
/// softmax that holds the target and 1 in the others, so this masks those.
struct DiffBlockSoftmax {
  ConstMatrixView y_diff;
  MixedView x_diff;

  std::string_view name() const { return "DiffBlockSoftmax"; }
  void Check() const { RequireSameShape("y_diff", y_diff, "x_diff", x_diff); }
  OpCost Cost() const {
    return {.flops = 2 * y_diff.size(), .bytes = y_diff.bytes() + x_diff.stored_bytes()};
  }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const float mask = 1 - team.Sum(y_diff.cols(), [&](int c) { return y_diff(r, c); });
    team.ForEach(y_diff.cols(), [&](int c) { x_diff.Store(r, c, mask * y_diff(r, c)); });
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

/// y = ln(softmax(x)), for each row.
struct LogSoftmax {
  ConstMatrixView x;
  MixedView y;

  std::string_view name() const { return "LogSoftmax"; }
  void Check() const { RequireSameShape("x", x, "y", y); }
  OpCost Cost() const { return {.flops = 4 * x.size(), .bytes = x.bytes() + y.stored_bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const float top = team.ArgMax(x.cols(), [&](int c) { return x(r, c); }).value;
    const float log_total = logf(team.Sum(x.cols(), [&](int c) { return Exp(x(r, c) - top); }));
    team.ForEach(x.cols(), [&](int c) { y.Store(r, c, x(r, c) - top - log_total); });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// x_diff = y_diff - exp(y) * the sum of the row of y_diff.
struct DiffLogSoftmax {
  ConstMatrixView y;
  ConstMatrixView y_diff;
  MixedView x_diff;

  std::string_view name() const { return "DiffLogSoftmax"; }
  void Check() const {
    RequireSameShape("y", y, "y_diff", y_diff);
    RequireSameShape("y", y, "x_diff", x_diff);
  }
  OpCost Cost() const {
    return {.flops = 4 * y.size(), .bytes = 2 * y.bytes() + x_diff.stored_bytes()};
  }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const float total = team.Sum(y.cols(), [&](int c) { return y_diff(r, c); });
    team.ForEach(y.cols(), [&](int c) { x_diff.Store(r, c, y_diff(r, c) - Exp(y(r, c)) * total); });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
