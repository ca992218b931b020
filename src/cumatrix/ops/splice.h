// Public header. Joining each frame with its neighbours.
#pragma once

#include <algorithm>
#include <span>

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

}  // namespace doppio
