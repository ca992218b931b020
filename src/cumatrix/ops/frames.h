// Public header. Ops that pick and join frames.
#pragma once

#include <algorithm>
#include <span>

#include "cumatrix/ops/losses.h"
#include "cumatrix/ops/op.h"
#include "cumatrix/ops/sequences.h"

namespace doppio {

/// Throws unless `wide` is `narrow` with `blocks` frames in each row.
inline void CheckSplice(ConstMatrixView narrow, size_t blocks, ConstMatrixView wide) {
  Require(narrow.rows() == wide.rows() && narrow.cols() * blocks == size_t(wide.cols()),
          "joining {} rows of a {} x {} matrix doesn't give {} x {}", blocks, narrow.rows(),
          narrow.cols(), wide.rows(), wide.cols());
}

/// Block k of step t of y = step t + offsets[k] of x, or the nearest step of that sequence.
struct Splice {
  ConstMatrixView x;
  std::span<const int> offsets;
  MixedView y;
  Sequences sequences;

  std::string_view name() const { return "Splice"; }
  void Check() const { CheckSplice(x, offsets.size(), y); }
  OpCost Cost() const { return {.bytes = x.bytes() + y.stored_bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const int streams = sequences.streams();
    const int last = sequences.Length(r % streams, x.rows()) - 1;
    team.ForEach(static_cast<int>(offsets.size()), x.cols(), [&](int k) {
      const int step = std::max(std::min(r / streams + offsets[k], last), 0);
      return [this, r, k, from = step * streams + r % streams](int c) {
        y.Store(r, k * x.cols() + c, x(from, c));
      };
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
  Sequences sequences;

  std::string_view name() const { return "DiffSplice"; }
  void Check() const { CheckSplice(x_diff, offsets.size(), y_diff); }
  OpCost Cost() const {
    return {.flops = y_diff.size(), .bytes = y_diff.bytes() + x_diff.stored_bytes()};
  }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const {
    const int streams = sequences.streams();
    const int length = sequences.Length(r % streams, y_diff.rows());
    float sum = 0;
    for (int k = 0; k < static_cast<int>(offsets.size()) && r / streams < length; ++k) {
      const int reader = r / streams - offsets[k];
      if (reader < 0 || reader >= length) continue;
      sum += y_diff(reader * streams + r % streams, k * x_diff.cols() + c);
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

/// Gathers a batch: row r of y and targets[r] come from examples[*cursor + r]. For a batch of
/// sequences, `pieces` are copied from all_pieces[*cursor...], and they choose the examples;
/// padding is zeros without a target.
///
/// It can splice (within the utterance), shift and scale on the way, so that the device holds each
/// frame once and not once for every context that it is part of.
struct Randomize {
  ConstMatrixView frames;
  std::span<const Example> examples;
  std::span<const StreamPiece> all_pieces;
  const int* cursor;             // on the device
  std::span<const int> offsets;  // these three are optional
  ConstVectorView shift;
  ConstVectorView scale;
  MixedView y;
  std::span<FrameTarget> targets;
  std::span<StreamPiece> pieces;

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
    int index = *cursor + r;
    if (!pieces.empty()) {
      const int streams = static_cast<int>(pieces.size());
      const StreamPiece piece = all_pieces[*cursor + r % streams];
      if (r < streams) team.Once([&] { pieces[r] = piece; });
      if (r / streams >= piece.length) {
        team.ForEach(y.cols(), [&](int c) { y.Store(r, c, 0); });
        return team.Once([&] { targets[r] = {}; });
      }
      index = piece.first_example + r / streams;
    }
    const Example example = examples[index];
    team.ForEach(blocks(), frames.cols(), [&](int k) {
      const int wanted = example.row + (offsets.empty() ? 0 : offsets[k]);
      const int from = std::min(std::max(wanted, example.first_row), example.last_row);
      return [this, r, k, from](int c) {
        const int column = k * frames.cols() + c;
        float value = frames(from, c);
        if (!shift.empty()) value += shift[column];
        if (!scale.empty()) value *= scale[column];
        y.Store(r, column, value);
      };
    });
    team.Once([&] { targets[r] = example.target; });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
