// Public header. Ops that pick and join frames.
#pragma once

#include <algorithm>
#include <span>

#include "cumatrix/ops/losses.h"
#include "cumatrix/ops/op.h"

namespace doppio {

/// Throws unless `wide` is `narrow` with `blocks` frames in each row.
inline void CheckSplice(ConstMatrixView narrow, size_t blocks, ConstMatrixView wide) {
  Require(narrow.rows() == wide.rows() && narrow.cols() * blocks == size_t(wide.cols()),
          "joining {} rows of a {} x {} matrix doesn't give {} x {}", blocks, narrow.rows(),
          narrow.cols(), wide.rows(), wide.cols());
}

/// Block k of row t of y = row t + offsets[k] of x, or the nearest row that exists.
struct Splice {
  ConstMatrixView x;
  std::span<const int> offsets;
  MixedView y;

  std::string_view name() const { return "Splice"; }
  void Check() const { CheckSplice(x, offsets.size(), y); }
  OpCost Cost() const { return {.bytes = x.bytes() + y.stored_bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    team.ForEach(static_cast<int>(offsets.size()), x.cols(), [&](int k, int c) {
      y.Store(r, k * x.cols() + c, x(std::min(std::max(r + offsets[k], 0), x.rows() - 1), c));
    });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// Splice backwards. As in Kaldi, what fell on a repeated first or last row is left out.
struct DiffSplice {
  ConstMatrixView y_diff;
  std::span<const int> offsets;
  MixedView x_diff;

  std::string_view name() const { return "DiffSplice"; }
  void Check() const { CheckSplice(x_diff, offsets.size(), y_diff); }
  OpCost Cost() const {
    return {.flops = y_diff.size(), .bytes = y_diff.bytes() + x_diff.stored_bytes()};
  }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const {
    float sum = 0;
    for (int k = 0; k < static_cast<int>(offsets.size()); ++k) {
      const int reader = r - offsets[k];
      if (reader >= 0 && reader < y_diff.rows()) sum += y_diff(reader, k * x_diff.cols() + c);
    }
    x_diff.Store(r, c, sum);
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// A frame to train on: its row in a matrix of many utterances, and its target.
struct Example {
  int row;
  int first_row;  // of its utterance
  int last_row;
  FrameTarget target;
};

/// Gathers a batch: row r of y and targets[r] come from examples[*cursor + r].
///
/// It can splice (within the utterance), shift and scale on the way, so that the device holds each
/// frame once and not once for every context that it is part of.
struct Randomize {
  ConstMatrixView frames;
  std::span<const Example> examples;
  const int* cursor;             // on the device
  std::span<const int> offsets;  // these three are optional
  ConstVectorView shift;
  ConstVectorView scale;
  MixedView y;
  std::span<FrameTarget> targets;

  std::string_view name() const {
    const bool normalises = !shift.empty() || !scale.empty();
    if (offsets.empty()) return normalises ? "Randomize+AddShift+Rescale" : "Randomize";
    return normalises ? "Randomize+Splice+AddShift+Rescale" : "Randomize+Splice";
  }
  DOPPIO_HOST_DEVICE int blocks() const {
    return offsets.empty() ? 1 : static_cast<int>(offsets.size());
  }
  void Check() const {
    CheckSplice(frames.RowRange(0, y.rows()), blocks(), y);
    if (!shift.empty()) RequireOnePerColumn("shift", shift.size(), "y", y);
    if (!scale.empty()) RequireOnePerColumn("scale", scale.size(), "y", y);
    RequireOnePerRow("targets", targets.size(), "y", y);
  }
  OpCost Cost() const { return {.bytes = y.bytes() + y.stored_bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const Example example = examples[*cursor + r];
    team.ForEach(blocks(), frames.cols(), [&](int k, int c) {
      const int wanted = example.row + (offsets.empty() ? 0 : offsets[k]);
      const int column = k * frames.cols() + c;
      float value = frames(std::min(std::max(wanted, example.first_row), example.last_row), c);
      if (!shift.empty()) value += shift[column];
      if (!scale.empty()) value *= scale[column];
      y.Store(r, column, value);
    });
    team.Once([&] { targets[r] = example.target; });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
