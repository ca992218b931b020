#pragma once

#include <cstdint>

namespace doppio {

/// What a pause is wanted for.
struct Errands {
  bool checkpoint = false;
  bool copy = false;  // of the last good model
  int signal = 0;     // to stop with, after a checkpoint

  bool any() const { return checkpoint || copy || signal != 0; }
};

/// What looks after a run between its steps.
class Supervisor {
 public:
  virtual ~Supervisor() = default;

  /// Cheap enough to ask after every batch.
  virtual Errands WhatIsDue() const = 0;
  /// The device is idle, and the Progress is up to date. Throws Stopped for a signal.
  virtual void Pause(const Errands& errands) = 0;
  /// Like Pause(), before the run ends because its input failed.
  virtual void Rescue() = 0;
  /// The loss of training was steady for so many steps of this pass.
  virtual void NoteSteadyLoss(int64_t steps) = 0;
};

}  // namespace doppio
