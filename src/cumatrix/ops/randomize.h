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

  /// The nearest row of the utterance.
  DOPPIO_HOST_DEVICE int Clamp(int wanted) const {
    return std::min(std::max(wanted, first_row), last_row);
  }
};

/// The frames that a network reads for a piece of a stream.
struct InputWindow {
  int first = 0;
  int stride = 1;
  int stretch = 1;  // these two give their number, as in Sequences
  int extra = 0;
};

/// Gathers a batch: row r of y and targets[r] come from examples[*cursor + r]. For a batch of
/// sequences, `pieces` are copied from all_pieces[*cursor...], and they choose the examples;
/// padding is zeros without a target. Without `targets`, only y is written.
///
/// A network with context reads more frames than it has outputs. Step i of a piece of y is then the
/// frame `window.first + i x window.stride` after that of the piece's first example. Beyond its
/// utterance, the first or the last frame is repeated.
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
  InputWindow window;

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
    Require(std::ssize(targets) <= y.rows(), "there are {} targets but y has {} rows",
            targets.size(), y.rows());
  }
  OpCost Cost() const { return {.bytes = y.bytes() + y.stored_bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const bool has_target = r < static_cast<int>(targets.size());
    Example example{};
    if (pieces.empty()) {
      example = examples[*cursor + r];
    } else {
      const int streams = static_cast<int>(pieces.size());
      const int step = r / streams;
      const StreamPiece piece = all_pieces[*cursor + r % streams];
      if (r < streams) team.Once([&] { pieces[r] = piece; });
      if (step >= Sequences{.stretch = window.stretch, .extra = window.extra}.StepsOf(piece)) {
        team.ForEach(y.cols(), [&](int c) { y.Store(r, c, 0); });
        if (has_target) team.Once([&] { targets[r] = {}; });
        return;
      }
      example = examples[piece.first_example];
      example.row = example.Clamp(example.row + window.first + step * window.stride);
      example.target = has_target && step < piece.length
                           ? examples[piece.first_example + step].target
                           : FrameTarget{};
    }
    team.ForEach(blocks(), frames.cols(), [&](int k) {
      const int from = example.Clamp(example.row + (offsets.empty() ? 0 : offsets[k]));
      return [this, r, k, from](int c) {
        const int column = k * frames.cols() + c;
        float value = frames(from, c);
        if (!shift.empty()) value += shift[column];
        if (!scale.empty()) value *= scale[column];
        y.Store(r, column, value);
      };
    });
    if (has_target) team.Once([&] { targets[r] = example.target; });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
