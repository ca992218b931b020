#include "train/loss-log.h"

#include <cmath>

namespace doppio {
namespace {

// The floor under probabilities keeps the cross-entropy below 46, so it never becomes infinite.
// Guessing scores ln(classes).
double HopelessLoss(const Objective& objective) {
  const bool has_floor = objective.Is(LossKind::kXent) || objective.Is(LossKind::kCtc);
  return has_floor ? 10 + 2 * std::log(objective.tasks()[0].width) : INFINITY;
}

LossSums Since(const LossSums& earlier, const LossSums& now) {
  return {.loss = now.loss - earlier.loss,
          .target_entropy = now.target_entropy - earlier.target_entropy,
          .frames = now.frames - earlier.frames};
}

}  // namespace

LossLog::LossLog(int stretch_frames, const Objective& objective, bool is_training)
    : stretch_frames_(stretch_frames),
      hopeless_loss_(HopelessLoss(objective)),
      is_training_(is_training) {}

void LossLog::Add(const LossSums& sums, int64_t steps) {
  const LossSums lately = Since(sums_, sums);
  if (!std::isfinite(sums.loss) || (is_training_ && AverageLoss(lately) > hopeless_loss_)) {
    throw Divergence(fmt::format(
        "{}the loss became {:g} between steps {} and {}{}",
        is_training_ ? "training diverged: " : "", std::abs(lately.loss / lately.frames),
        steps_ + 1, steps,
        is_training_ ? ". Try a lower --learn-rate, and check that the features are normalised"
                     : ""));
  }
  steps_ = steps;
  sums_ = sums;
  const LossSums stretch = Since(before_stretch_, sums);
  if (stretch_frames_ > 0 && stretch.frames > stretch_frames_) {
    by_stretch_.push_back(AverageLoss(stretch));
    before_stretch_ = sums;
  }
}

std::optional<double> LossLog::average() const {
  return sums_.frames > 0 ? std::optional(AverageLoss(sums_)) : std::nullopt;
}

}  // namespace doppio
