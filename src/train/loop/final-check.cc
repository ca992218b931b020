#include "train/loop/final-check.h"

namespace doppio {

bool IsRuined(double before, double after, double guessing, bool is_strict) {
  constexpr double kClearShareOfGuessing = 0.1;
  constexpr double kStrictRise = 1.5;
  if (after <= before + kClearShareOfGuessing * guessing) return false;
  return after > guessing || (is_strict && after > kStrictRise * before);
}

}  // namespace doppio
