// Follows the loss through an iteration, from readings that are taken now and then.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "criterion/objective.h"
#include "io/state-exchange.h"

namespace doppio {

/// The loss is NaN, infinite or hopelessly large.
class Divergence : public Error {
 public:
  using Error::Error;
};

void ExchangeSums(const StateExchange& state, LossSums& sums);

/// What the readings so far have shown.
struct LossHistory {
  int64_t steps = 0;
  LossSums sums{};
  LossSums before_stretch{};
  std::vector<double> by_stretch;

  void Exchange(const StateExchange& state);
};

class LossLog {
 public:
  /// Adds to `history`. A stretch ends with the first reading that is more than `stretch_frames`
  /// after its start.
  LossLog(LossHistory& history, int stretch_frames, const Objective& objective, bool is_training);

  /// Takes the sums over the first `steps` batches, and throws Divergence if they show it.
  /// Returns whether the loss is steady, and not on its way there.
  bool Add(const LossSums& sums, int64_t steps);

  std::optional<double> average() const;

 private:
  LossHistory& history_;
  int stretch_frames_;
  double hopeless_loss_;
  double least_scale_;
  bool is_training_;
};

}  // namespace doppio
