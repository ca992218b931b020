#include "train/loop/final-check.h"

#include <cmath>

namespace doppio {

double GuessingLoss(const Objective& objective) {
  double loss = 0;
  for (const Task& task : objective.tasks())
    loss += task.scale * (task.kind == LossKind::kMse ? 0.5 * task.width : std::log(task.width));
  return loss;
}

bool IsRuined(double before, double after, double guessing, bool is_strict) {
  constexpr double kClearShareOfGuessing = 0.1;
  constexpr double kStrictRise = 1.5;
  if (after <= before + kClearShareOfGuessing * guessing) return false;
  return after > guessing || (is_strict && after > kStrictRise * before);
}

}  // namespace doppio
