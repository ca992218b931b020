// When a run is saved, and how it resumes.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "cumatrix/device.h"
#include "train/checkpoint-folder.h"
#include "train/checkpoint-options.h"
#include "train/run-identity.h"

namespace doppio {

class Checkpointer {
 public:
  using Exchange = std::function<void(const StateExchange&)>;

  /// `exchange` lists all that the run would need to go on. Starts to catch the stop signals.
  Checkpointer(Device& device, const CheckpointOptions& options, RunIdentity identity,
               Exchange exchange);

  /// Returns the name of the checkpoint that it has restored, if there is one.
  std::optional<std::string> Resume();

  /// Whether the time has come, or a signal. Cheap enough to ask after every batch.
  bool IsDue() const;
  /// Throws Stopped after a signal. Otherwise a checkpoint that can't be written is only a
  /// warning, since the run may well end without needing it.
  void Save();

 private:
  using Clock = std::chrono::steady_clock;

  Device& device_;
  CheckpointFolder folder_;
  std::chrono::duration<double> period_;
  RunIdentity identity_;
  Exchange exchange_;
  Clock::time_point last_saved_ = Clock::now();
};

}  // namespace doppio
