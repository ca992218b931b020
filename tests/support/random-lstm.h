// Random operands for the tests of the LSTM ops.
#pragma once

#include <deque>
#include <vector>

#include "cumatrix/ops/lstm-sequence.h"
#include "support/device-fixture.h"
#include "support/matrices.h"

namespace doppio {

/// Makes and owns the operands for `streams` ragged streams of up to `steps` frames.
class RandomLstm {
 public:
  /// The first run of a test case leaves its random values in `drawn` for the later ones, since
  /// drawing takes most of the time.
  RandomLstm(Device& device, int streams, int steps, std::vector<Matrix>& drawn)
      : device_(device), streams_(streams), steps_(steps), drawn_(drawn) {}

  MixedView Draw(int height, int width, float stddev, bool with_rounded = false) {
    const MixedView matrix = kept_.emplace_back(device_, height, width, with_rounded).view();
    const int seed = static_cast<int>(kept_.size());
    if (seed > std::ssize(drawn_)) drawn_.push_back(RandomMatrix(height, width, seed, 1));
    device_.Run(CopyH2D{.from = drawn_[seed - 1], .to = matrix.values()});
    device_.Run(AddMat{.alpha = stddev, .x = matrix, .beta = 0, .y = matrix});
    return matrix;
  }

  LstmMemory DrawMemory(int cells, bool is_reverse = false) {
    const int rows = streams_ * steps_;
    const MixedView c = Draw(rows + streams_, cells, 1);
    return {.is_reverse = is_reverse,
            .bias = Draw(1, 4 * cells, 0.5F).Row(0),
            .peephole_i = Draw(1, cells, 0.5F).Row(0),
            .peephole_f = Draw(1, cells, 0.5F).Row(0),
            .peephole_o = Draw(1, cells, 0.5F).Row(0),
            .gates = Draw(rows, 4 * cells, 1, true),
            .c = c.RowRange(is_reverse ? 0 : streams_, rows),
            .c_before = c.RowRange(is_reverse ? streams_ : 0, rows),
            .m = Draw(rows, cells, 1, true),
            .m_diff = Draw(rows, cells, 1),
            .c_diff = Draw(streams_, cells, 0),
            .sums = Draw(streams_, 7 * cells, 0)};
  }

  std::vector<StreamPiece> RaggedPieces() const {
    std::vector<StreamPiece> pieces(streams_);
    for (int s = 0; s < streams_; ++s) pieces[s].length = steps_ - s * 3 % (steps_ + 1);
    return pieces;
  }

 private:
  Device& device_;
  int streams_;
  int steps_;
  std::vector<Matrix>& drawn_;
  std::deque<MixedMatrix> kept_;
};

}  // namespace doppio
