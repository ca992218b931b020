// What all of nnet-bench's measurements share.
#pragma once

#include <functional>

#include "cumatrix/device.h"

namespace doppio {

/// Runs `step` once, and adds up its ops' calls, FLOPs and bytes.
OpRecord CountWork(Device& device, const std::function<void()>& step);

/// The arguments for BestSeconds().
struct Tries {
  int repeats;
  int count;
};

/// Enough steps in a try for the wait at its end to vanish, and as many tries as fit in `seconds`.
Tries PlanTries(Device& device, const std::function<void()>& step, double seconds);

}  // namespace doppio
