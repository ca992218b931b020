// When a run is saved, and how it resumes.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "cumatrix/device.h"
#include "ranks/ranks.h"
#include "train/checkpoint-folder.h"
#include "train/checkpoint-options.h"
#include "train/run-identity.h"

namespace doppio {

class Checkpointer {
 public:
  using Exchange = std::function<void(const StateExchange&)>;

  /// `exchange` lists all that the run would need to go on. Starts to catch the stop signals.
  /// All ranks must make the same calls; only the first touches the folder.
  Checkpointer(Device& device, Ranks& ranks, const CheckpointOptions& options, RunIdentity identity,
               Exchange exchange);

  /// Returns the name of the checkpoint that it has restored, if there is one.
  std::optional<std::string> Resume();

  /// Whether the time has come. Cheap enough to ask after every batch.
  bool IsDue() const;
  /// Throws Stopped for a `signal`. Otherwise a checkpoint that can't be written is only a
  /// warning, since the run may well end without needing it.
  void Save(int signal = 0);

 private:
  using Clock = std::chrono::steady_clock;

  void Write(const SavedState& saved, bool stops);

  Device& device_;
  Ranks& ranks_;
  std::unique_ptr<CheckpointFolder> folder_;
  std::chrono::duration<double> period_;
  RunIdentity identity_;
  Exchange exchange_;
  Clock::time_point last_saved_ = Clock::now();
};

}  // namespace doppio
