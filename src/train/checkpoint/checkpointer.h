// When a run is saved, and what it can resume from.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "ranks/ranks.h"
#include "train/checkpoint/checkpoint-folder.h"
#include "train/checkpoint/checkpoint-options.h"

namespace doppio {

/// All ranks must make the same calls; only the first touches the folder.
class Checkpointer {
 public:
  struct Checkpoint {
    std::string name;
    SavedState state;  // this rank's
    bool is_own;       // and not that of --continue-from
  };

  /// Null if the options name no folder. Otherwise locks the folder, and reads the newest
  /// checkpoint.
  static std::unique_ptr<Checkpointer> Open(Ranks& ranks, const CheckpointOptions& options);
  Checkpointer(Ranks& ranks, const CheckpointOptions& options);

  /// The value that an option had in the run that this one resumes, until TakeNewest().
  std::optional<std::string> SavedOption(std::string_view name) const;
  std::optional<Checkpoint> TakeNewest() { return std::exchange(newest_, std::nullopt); }

  /// Whether the time has come. Cheap enough to ask after every batch.
  bool IsDue() const;
  /// A checkpoint that can't be written is only a warning, since the run may well end without
  /// needing it. `stops` is for the log.
  void Save(SavedState own, bool stops);

 private:
  using Clock = std::chrono::steady_clock;

  Ranks& ranks_;
  std::unique_ptr<CheckpointFolder> folder_;
  std::chrono::duration<double> period_;
  std::optional<Checkpoint> newest_;
  Clock::time_point last_saved_ = Clock::now();
};

}  // namespace doppio
