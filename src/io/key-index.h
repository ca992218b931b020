// Numbers the keys of a table, which may have many millions.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <vector>

namespace doppio {

/// Keeps a fingerprint of 128 bits in place of each key, and so takes at most 32 bytes for one.
class KeyIndex {
 public:
  static constexpr size_t kLongestKey = 4096;

  size_t size() const { return fingerprints_.size(); }

  /// Keys are numbered from 0, as they are added.
  std::optional<size_t> Find(std::string_view key) const;
  /// Returns the number that the key already has, if it is not new.
  std::optional<size_t> Add(std::string_view key);

 private:
  using Fingerprint = std::array<uint64_t, 2>;

  /// The slot that has it, or the free one where it belongs.
  size_t SlotOf(const Fingerprint& fingerprint) const;
  void Grow();

  std::deque<Fingerprint> fingerprints_;
  // 0 or a key's number + 1. Their count is a power of two, and at most half are used.
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(16);
};

/// Throws if it is longer than KeyIndex::kLongestKey.
void CheckKeyLength(std::string_view key);

}  // namespace doppio
