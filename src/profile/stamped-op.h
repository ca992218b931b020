// What a GPU's stopwatch knows of one op in one step.
#pragma once

namespace doppio {

/// In seconds, on a device's clock.
struct Interval {
  double begin = 0;
  double end = 0;

  double seconds() const { return end - begin; }
};

/// How a kernel, or an op's first, takes up the card. A copy, which has no kernel, has no blocks.
struct Footprint {
  int blocks = 0;
  int blocks_per_multiprocessor = 1;  // that fit at one time
};

struct StampedOp {
  Interval ran;
  Footprint footprint;
  /// Its kernels are cuBLAS's or NCCL's, and so were stamped from outside. Then `ran` begins when
  /// it was queued, and its first block may have had to wait for room.
  bool is_foreign = false;
};

}  // namespace doppio
