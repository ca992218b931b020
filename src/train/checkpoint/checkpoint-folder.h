// The folder of a run's checkpoints: checkpoint-1, checkpoint-2, ...
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "io/descriptor.h"
#include "io/saved-state.h"

namespace doppio {

/// Keeps the last two that are known to be sound, and leaves other files alone.
class CheckpointFolder {
 public:
  /// Makes the folder, and locks it against other runs.
  explicit CheckpointFolder(const std::string& path);

  /// The newest that is sound, or nothing if there are none. Throws if all are damaged.
  std::optional<SavedState> ReadNewest();
  void Write(const SavedState& state);

  /// The file that was read or written last.
  std::string current() const { return PathOf(current_); }

 private:
  void Lock();
  std::string PathOf(int64_t number) const;

  std::filesystem::path path_;
  Descriptor folder_;
  std::set<int64_t, std::greater<>> numbers_;  // the newest first
  int64_t current_ = 0;
};

}  // namespace doppio
