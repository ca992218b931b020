// Public header. Time derivatives of features.
#pragma once

#include <vector>

#include "base/command-line.h"
#include "matrix/matrix.h"

namespace doppio {

struct DeltaOptions {
  int order = 2;
  int window = 2;    // frames on each side, for each order
  int truncate = 0;  // if positive, only this many columns are used

  void Register(CommandLine& command_line);
};

/// Appends derivatives, each the slope of a line fitted through the neighbouring frames.
class Deltas {
 public:
  explicit Deltas(const DeltaOptions& options);

  /// frames x D becomes frames x (order + 1) D: [x, delta, delta-delta, ...]. The first and last
  /// frames repeat beyond the edges.
  Matrix Compute(ConstMatrixView features) const;

 private:
  int truncate_;
  std::vector<Vector> kernels_;  // that of order n has 2 n window + 1 taps
};

}  // namespace doppio
