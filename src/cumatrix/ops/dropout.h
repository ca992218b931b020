// Public header.
#pragma once

#include <cstdint>

#include "cumatrix/ops/op.h"
#include "cumatrix/ops/sequences.h"

namespace doppio {

/// Which of the generator's sequences serves a row at a step; column c takes its c-th number.
DOPPIO_HOST_DEVICE inline uint64_t RandomSequence(int step, int row) {
  return uint64_t{static_cast<uint32_t>(step)} << 32 | static_cast<uint32_t>(row);
}

/// From 0 to just below 1.
DOPPIO_HOST_DEVICE inline float UnitInterval(uint32_t random) {
  return static_cast<float>(random >> 8) * 0x1p-24F;
}

/// y = 0 with probability `rate`, and x / (1 - rate) otherwise.
///
/// The choice is a function of key, step, row and column (Philox4x32-10; cuRAND's on the GPU), so
/// the backward pass needs no stored mask and both devices drop the same elements.
struct Dropout {
  ConstMatrixView x;
  float rate;
  uint64_t key;
  const int* step;  // on the device
  MixedView y;
  BatchShare share;  // rows count as in the whole batch

  std::string_view name() const { return "Dropout"; }
  void Check() const {
    RequireSameShape("x", x, "y", y);
    Require(rate >= 0 && rate < 1, "the rate must be in [0, 1) but is {}", rate);
  }
  OpCost Cost() const { return {.flops = y.size(), .bytes = x.bytes() + y.stored_bytes()}; }

  DOPPIO_HOST_DEVICE uint64_t Sequence(int r) const {
    return RandomSequence(*step, share.WholeRow(r));
  }
  DOPPIO_HOST_DEVICE void Apply(int r, int c, uint32_t random) const {
    const bool is_kept = UnitInterval(random) >= rate;
    y.Store(r, c, is_kept ? x(r, c) / (1 - rate) : 0);
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
