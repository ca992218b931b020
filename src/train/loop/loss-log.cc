#include "train/loop/loss-log.h"

#include <algorithm>
#include <cmath>

namespace doppio {
namespace {

LossSums Since(const LossSums& earlier, const LossSums& now) {
  return {.loss = now.loss - earlier.loss,
          .target_entropy = now.target_entropy - earlier.target_entropy,
          .frames = now.frames - earlier.frames};
}

}  // namespace

void ExchangeSums(const StateExchange& state, LossSums& sums) {
  state("loss", sums.loss);
  state("target-entropy", sums.target_entropy);
  state("correct", sums.correct);
  state("frames", sums.frames);
}

void LossHistory::Exchange(const StateExchange& state) {
  state("steps", steps);
  ExchangeSums(state.Part("sums"), sums);
  ExchangeSums(state.Part("before-stretch"), before_stretch);
  state.ForEach("stretches", by_stretch,
                [](const StateExchange& part, double& loss) { part("loss", loss); });
}

LossLog::LossLog(LossHistory& history, int stretch_frames, const Objective& objective,
                 bool is_training)
    : history_(history),
      stretch_frames_(stretch_frames),
      hopeless_loss_(objective.HopelessLoss()),
      least_scale_(objective.LeastLossScale()),
      is_training_(is_training) {}

bool LossLog::Add(const LossSums& sums, int64_t steps) {
  const LossSums lately = Since(history_.sums, sums);
  if (!std::isfinite(sums.loss) || (is_training_ && AverageLoss(lately) > hopeless_loss_)) {
    throw Divergence(fmt::format("{}the loss became {:g} between steps {} and {}{}",
                                 is_training_ ? "training diverged: " : "",
                                 std::abs(lately.loss / lately.frames), history_.steps + 1, steps,
                                 is_training_
                                     ? ". Try a lower --learn-rate for the same --optimizer, and "
                                       "check that the features are normalised"
                                     : ""));
  }
  constexpr double kSuspiciousRise = 0.5;
  const double usual = average().value_or(INFINITY);
  const bool is_steady =
      lately.frames > 0 &&
      AverageLoss(lately) <= usual + kSuspiciousRise * std::max(usual, least_scale_);
  history_.steps = steps;
  history_.sums = sums;
  const LossSums stretch = Since(history_.before_stretch, sums);
  if (stretch_frames_ > 0 && stretch.frames > stretch_frames_) {
    history_.by_stretch.push_back(AverageLoss(stretch));
    history_.before_stretch = sums;
  }
  return is_steady;
}

std::optional<double> LossLog::average() const {
  return history_.sums.frames > 0 ? std::optional(AverageLoss(history_.sums)) : std::nullopt;
}

}  // namespace doppio
