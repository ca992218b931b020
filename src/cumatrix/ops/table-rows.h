// Ops that read and change the rows of a table by their ids.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

#include "cumatrix/ops/op.h"
#include "cumatrix/ops/sequences.h"
#include "cumatrix/ops/update.h"

namespace doppio {

/// Whether `value` is one of 0, 1, ..., count - 1.
DOPPIO_HOST_DEVICE inline bool IsId(float value, int count) {
  return value >= 0 && value < static_cast<float>(count) && value == floorf(value);
}

/// For each row of a batch, the row of a table that it stands for.
struct RowIds {
  static constexpr int kNone = -1;

  ConstMatrixView values;  // one column
  Sequences sequences;

  void Check(std::string_view batch_name, ConstMatrixView batch, ConstMatrixView table) const {
    Require(values.cols() == 1, "ids has {} columns but should have one", values.cols());
    RequireOnePerRow("ids", values.rows(), batch_name, batch);
    RequireOnePerColumn("a row of the table", table.cols(), batch_name, batch);
  }
  /// kNone for padding, and for a value that is no row of `table`.
  DOPPIO_HOST_DEVICE int At(int r, ConstMatrixView table) const {
    const int streams = sequences.streams();
    if (r / streams >= sequences.Length(r % streams, values.rows())) return kNone;
    return IsId(values(r, 0), table.rows()) ? static_cast<int>(values(r, 0)) : kNone;
  }
};

/// Row r of y = the row of `table` with r's id, or zeros if it has none.
struct CopyRows {
  ConstMatrixView table;
  RowIds ids;
  MixedView y;

  std::string_view name() const { return "CopyRows"; }
  void Check() const { ids.Check("y", y, table); }
  OpCost Cost() const { return {.bytes = y.bytes() + y.stored_bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const {
    const int id = ids.At(r, table);
    y.Store(r, c, id == RowIds::kNone ? 0 : table(id, c));
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// The working memory of UpdateRows.
struct RowSums {
  std::span<int> leaders;         // for each id; only the batch's ids are written or read
  BasicMatrixView<int64_t> sums;  // the shape of the batch; zeros before and after
};

/// One step for each row of a table whose id is in the batch. Its gradient is the sum of the rows
/// of `diff` with that id. The work doesn't depend on the size of the table.
///
/// A back end makes three passes over the batch:
///   1. Of the rows with one id, any one becomes the leader.
///   2. Every row adds its Term()s to its leader's row of `sums`.
///   3. The leaders Finish().
/// The sums are in fixed point. Integers add up to the same in any order, so threads may use
/// atomics and results still repeat.
struct UpdateRows {
  /// Units in 1. At rates up to 1, a unit is finer than the rounding of a weight of 0.004.
  static constexpr float kUnits = 0x1p32F;
  /// A term is clipped to this over the batch's rows, so that no sum overflows.
  static constexpr float kLargestSum = 0x1p30F;

  RowIds ids;
  ConstMatrixView diff;
  RowSums scratch;
  UpdateTarget target;

  std::string_view name() const { return "UpdateRows"; }
  void Check() const {
    ids.Check("diff", diff, target.value.shape());
    RequireSameShape("diff", diff, "sums", scratch.sums);
    RequireOnePerRow("leaders", scratch.leaders.size(), "the table", target.value.shape());
    Require(target.rule.momentum == 0 && target.rule.l1 == 0 && target.rule.l2 == 0,
            "momentum and penalties would change rows that are not in the batch");
  }
  /// The table's share is left out, since the host doesn't know how many ids differ.
  OpCost Cost() const { return {.flops = diff.size(), .bytes = diff.bytes()}; }

  DOPPIO_HOST_DEVICE int Id(int r) const { return ids.At(r, target.value.shape()); }

  /// diff(r, c) in fixed point. That has no NaN, which goes straight into the table instead, so
  /// that divergence is not hidden.
  DOPPIO_HOST_DEVICE int64_t Term(int id, int r, int c) const {
    const float term = Clip(diff(r, c), kLargestSum / static_cast<float>(diff.rows()));
    if (!std::isnan(term)) return llrintf(term * kUnits);
    target.value.Store(id, c, term);
    return 0;
  }

  DOPPIO_HOST_DEVICE void Finish(int id, int leader, int c) const {
    target.Step(id, c, static_cast<float>(scratch.sums(leader, c)) / kUnits);
    scratch.sums(leader, c) = 0;
  }

  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
