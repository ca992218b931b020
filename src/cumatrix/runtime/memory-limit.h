// The bound that --gpu-memory-limit puts on a GPU's matrices.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace doppio {

class MemoryLimit {
 public:
  MemoryLimit() = default;
  /// `size` is as in "500M" or "1.5GB", or empty for no limit. `flags` are those that the user can
  /// lower to need less.
  MemoryLimit(std::string_view size, std::string flags);

  /// Throws if `wanted` more bytes would pass the limit.
  void Check(int64_t in_use, int64_t wanted) const;
  /// For when the card itself has no room for them.
  [[noreturn]] void FailAsFull(int64_t in_use, int64_t wanted) const;

 private:
  double bytes_ = 0;  // 0: no limit
  std::string flags_;
};

}  // namespace doppio
