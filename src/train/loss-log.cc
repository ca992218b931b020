#include "train/loss-log.h"

#include <cmath>

namespace doppio {

void LossLog::Add(const LossSums& sums, int64_t steps) {
  if (!std::isfinite(sums.loss)) {
    throw Divergence(fmt::format(
        "{}the loss became {} between steps {} and {}{}", is_training_ ? "training diverged: " : "",
        std::abs(sums.loss), steps_ + 1, steps,
        is_training_ ? ". Try a lower --learn-rate, and check that the features are normalised"
                     : ""));
  }
  steps_ = steps;
  sums_ = sums;
  const LossSums stretch{.loss = sums.loss - before_stretch_.loss,
                         .target_entropy = sums.target_entropy - before_stretch_.target_entropy,
                         .frames = sums.frames - before_stretch_.frames};
  if (stretch_frames_ > 0 && stretch.frames > stretch_frames_) {
    by_stretch_.push_back(AverageLoss(stretch));
    before_stretch_ = sums;
  }
}

std::optional<double> LossLog::average() const {
  return sums_.frames > 0 ? std::optional(AverageLoss(sums_)) : std::nullopt;
}

}  // namespace doppio
