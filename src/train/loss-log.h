// Follows the loss through an iteration, from readings that are taken now and then.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "nnet/objective.h"

namespace doppio {

/// The loss is NaN, infinite or hopelessly large.
class Divergence : public Error {
 public:
  using Error::Error;
};

class LossLog {
 public:
  /// A stretch ends with the first reading that is more than `stretch_frames` after its start.
  LossLog(int stretch_frames, const Objective& objective, bool is_training);

  /// Takes the sums over the first `steps` batches, and throws Divergence if they show it.
  void Add(const LossSums& sums, int64_t steps);

  const LossSums& sums() const { return sums_; }
  std::optional<double> average() const;
  const std::vector<double>& by_stretch() const { return by_stretch_; }

 private:
  int stretch_frames_;
  double hopeless_loss_;
  bool is_training_;
  int64_t steps_ = 0;
  LossSums sums_{};
  LossSums before_stretch_{};
  std::vector<double> by_stretch_;
};

}  // namespace doppio
