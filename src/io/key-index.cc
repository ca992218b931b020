#include "io/key-index.h"

#include "base/checksum.h"
#include "base/error.h"
#include "base/text.h"

namespace doppio {
namespace {

std::array<uint64_t, 2> FingerprintOf(std::string_view key) {
  return {Checksum(key), Checksum(key, 0x9E3779B97F4A7C15)};
}

}  // namespace

std::optional<size_t> KeyIndex::Find(std::string_view key) const {
  const uint32_t slot = slots_[SlotOf(FingerprintOf(key))];
  return slot == 0 ? std::nullopt : std::optional<size_t>(slot - 1);
}

std::optional<size_t> KeyIndex::Add(std::string_view key) {
  const Fingerprint fingerprint = FingerprintOf(key);
  uint32_t& slot = slots_[SlotOf(fingerprint)];
  if (slot != 0) return slot - 1;
  Require(size() < INT32_MAX, "a table can have at most {} keys", INT32_MAX);
  fingerprints_.push_back(fingerprint);
  slot = size();
  if (2 * size() > slots_.size()) Grow();
  return std::nullopt;
}

size_t KeyIndex::SlotOf(const Fingerprint& fingerprint) const {
  const size_t mask = slots_.size() - 1;
  size_t i = fingerprint[0] & mask;
  while (slots_[i] != 0 && fingerprints_[slots_[i] - 1] != fingerprint) i = (i + 1) & mask;
  return i;
}

void KeyIndex::Grow() {
  slots_.assign(2 * slots_.size(), 0);
  for (size_t i = 0; i < size(); ++i) slots_[SlotOf(fingerprints_[i])] = i + 1;
}

void CheckKeyLength(std::string_view key) {
  if (key.size() <= KeyIndex::kLongestKey) return;
  Fail("expected a key of at most {} bytes but found {}", KeyIndex::kLongestKey, Quoted(key));
}

}  // namespace doppio
