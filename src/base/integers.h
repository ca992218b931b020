// Public header. Both functions need a count of 0 or more and a positive unit.
#pragma once

#include <cstdint>

namespace doppio {

/// How many units it takes to hold `count`.
constexpr int CeilDiv(int64_t count, int unit) {
  return static_cast<int>((count + unit - 1) / unit);
}

constexpr int RoundUp(int count, int unit) { return CeilDiv(count, unit) * unit; }

}  // namespace doppio
