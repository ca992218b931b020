// Ops that know which rows form a sequence, and leave its padding out.
#pragma once

#include "cumatrix/ops/op.h"
#include "cumatrix/ops/sequences.h"
#include "cumatrix/scalar-math.h"

namespace doppio {

/// Row s of `sums` = alpha * the sum of stream s's rows of x, over (their count + shrinkage) if
/// `divides`.
struct SumOverTime {
  float alpha = 1;
  ConstMatrixView x;
  Sequences sequences;
  bool divides = false;
  float shrinkage = 0;
  MatrixView sums;

  std::string_view name() const { return "SumOverTime"; }
  void Check() const {
    RequireSameShape("a step of x", x.RowRange(0, sequences.streams()), "sums", sums);
  }
  OpCost Cost() const { return {.flops = x.size(), .bytes = x.bytes() + sums.bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int stream, int c) const {
    const int length = sequences.Length(stream, x.rows());
    float sum = 0;
    for (int t = 0; t < length; ++t) sum += x(t * sequences.streams() + stream, c);
    sums(stream, c) = divides && length > 0 ? alpha * sum / (length + shrinkage) : alpha * sum;
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// Every step of stream s of y = row s of `rows`; padding is 0.
struct RepeatOverTime {
  ConstMatrixView rows;
  Sequences sequences;
  MixedView y;

  std::string_view name() const { return "RepeatOverTime"; }
  void Check() const {
    RequireSameShape("a step of y", y.RowRange(0, sequences.streams()), "rows", rows);
  }
  OpCost Cost() const { return {.bytes = rows.bytes() + y.stored_bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const {
    y.Store(r, c, sequences.IsReal(r, y.rows()) ? rows(r % sequences.streams(), c) : 0);
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// y = x, but 0 in the columns of a stream whose entry of `sums` is at most `threshold`. x may be
/// y.
struct DropWeakColumns {
  ConstMatrixView x;
  ConstMatrixView sums;  // a row for each stream
  float threshold;
  MatrixView y;

  std::string_view name() const { return "DropWeakColumns"; }
  void Check() const {
    RequireSameShape("x", x, "y", y);
    RequireSameShape("a row of x", x.RowRange(0, 1), "one of sums", sums.RowRange(0, 1));
  }
  OpCost Cost() const { return {.bytes = 2 * x.bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const {
    y(r, c) = sums(r % sums.rows(), c) > threshold ? x(r, c) : 0;
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// One step of a plain recurrent layer, for all streams.
struct RecurrentStepOp {
  MixedView y;  // all steps
  Sequences sequences;
  int step;

  ConstMatrixView shape() const { return y.RowRange(0, sequences.streams()); }
  DOPPIO_HOST_DEVICE int RowOf(int stream) const { return step * sequences.streams() + stream; }
  OpCost Cost() const { return {.flops = 4 * shape().size(), .bytes = 3 * shape().bytes()}; }
};

/// y = tanh(y + bias), and 0 in padding.
struct RecurrentCell : RecurrentStepOp {
  ConstVectorView bias;

  std::string_view name() const { return "RecurrentCell"; }
  void Check() const { RequireOnePerColumn("bias", bias.size(), "y", y); }
  DOPPIO_HOST_DEVICE void Element(int stream, int c) const {
    const int r = RowOf(stream);
    const float value = HyperbolicTangent(y(r, c) + bias[c]);
    y.Store(r, c, sequences.IsReal(r, y.rows()) ? value : 0);
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// diff = clip(diff) * (1 - y^2), and 0 in padding.
struct DiffRecurrentCell : RecurrentStepOp {
  float clip;
  MatrixView diff;

  std::string_view name() const { return "DiffRecurrentCell"; }
  void Check() const { RequireSameShape("y", y, "diff", diff); }
  DOPPIO_HOST_DEVICE void Element(int stream, int c) const {
    const int r = RowOf(stream);
    const float value = Clip(diff(r, c), clip) * (1 - y(r, c) * y(r, c));
    diff(r, c) = sequences.IsReal(r, y.rows()) ? value : 0;
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
