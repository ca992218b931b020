#include "bench/timing.h"

#include <algorithm>

#include "cumatrix/peaks.h"

namespace doppio {

OpRecord CountWork(Device& device, const std::function<void()>& step) {
  device.TakeProfile();
  step();
  OpRecord record;
  for (const OpRecord& op : device.TakeProfile().ops) record += op;
  return record;
}

Tries PlanTries(Device& device, const std::function<void()>& step, double seconds) {
  constexpr double kTrySeconds = 2e-3;
  const double rough = std::max(BestSeconds(device, step, 1, 1), 1e-8);
  const int repeats = static_cast<int>(std::clamp(kTrySeconds / rough, 1.0, 200.0));
  return {repeats, static_cast<int>(std::clamp(seconds / (repeats * rough), 1.0, 1e6))};
}

}  // namespace doppio
