// Estimates from the card's occupancy when kernels without timestamps, such as cuBLAS's, started.
#pragma once

#include <span>
#include <vector>

#include "profile/stamped-op.h"

namespace doppio {

struct QueuedOp : StampedOp {
  bool is_urgent = false;  // its stream has priority
};

/// When the first block of each op started. A foreign op starts as soon as the kernels that are
/// running leave a multiprocessor with room for a block of its.
std::vector<double> FindStarts(std::span<const QueuedOp> ops, int multiprocessors);

}  // namespace doppio
