// A recent copy of the model, in case training diverges.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "cumatrix/device.h"
#include "train/checkpoint/snapshot.h"

namespace doppio {

/// A copy counts as good once later steps have had a steady loss. Steps count through the whole
/// run.
class LastGoodModel {
 public:
  struct Copy {
    Snapshot values;
    int64_t steps;
  };

  /// `device` and `nnet` must outlive this object.
  LastGoodModel(Device& device, const Nnet& nnet);

  /// Copies are seldom enough to cost well under 1% of the time.
  bool IsDue() const { return !newest_ && Clock::now() - last_taken_ >= period_; }
  /// Copies the model as it is after `steps` steps, unless the last copy is still unproven.
  void Take(int64_t steps);
  /// The loss was steady up to this step.
  void Confirm(int64_t steps);

  /// The good copy.
  void Exchange(const StateExchange& state);

  const std::optional<Copy>& good() const { return good_; }

 private:
  using Clock = std::chrono::steady_clock;

  Device& device_;
  const Nnet& nnet_;
  std::chrono::duration<double> period_;
  Clock::time_point last_taken_ = Clock::now();
  std::optional<Copy> newest_;
  std::optional<Copy> good_;
};

}  // namespace doppio
