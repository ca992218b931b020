// How a trainer's step gets its batch.
#pragma once

#include <algorithm>
#include <span>

#include "cumatrix/ops/losses.h"
#include "cumatrix/ops/splice.h"

namespace doppio {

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
