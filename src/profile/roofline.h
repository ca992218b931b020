// Public header. How near an op comes to what the device can do, and what holds it back.
#pragma once

#include <string_view>

#include "profile/profile.h"

namespace doppio {

/// The best that a device was measured to do.
struct Peaks {
  double flops_per_s = 0;         // of matrix products, in the device's precision
  double memory_bytes_per_s = 0;  // read plus written
  double cache_bytes_per_s = 0;   // the same, for data that stays in a cache
  double bus_bytes_per_s = 0;     // to or from the host; 0 for a CPU
  double op_seconds = 0;          // of an op with next to nothing to do

  bool operator==(const Peaks&) const = default;
};

enum class Bound { kNone, kCompute, kMemory, kBus, kLatency };

/// Empty for kNone.
std::string_view ToString(Bound bound);

/// Internal: shares of a peak.
inline constexpr double kFarFromPeak = 0.25;
inline constexpr double kNearPeak = 0.6;

struct Standing {
  double share = 0;  // of the peak that the row comes nearest to, from 0 to 1
  Bound bound = Bound::kNone;
  bool is_cached = false;  // that peak is the cache's, since the row outruns the memory
};

/// A row that is far from every peak spends its time waiting, and so is bound by latency.
Standing StandingOf(const OpRecord& row, const Peaks& peaks);

/// Internal. A device can do at least what it has done. This raises a peak that was measured at a
/// bad moment to the rate of any op that took a fair share of the profile's time.
Peaks RaisedBy(const Profile& profile, Peaks peaks);

}  // namespace doppio
