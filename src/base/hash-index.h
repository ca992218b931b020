// A hash table of numbers, for millions of small things that the caller keeps in an array.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace doppio {

/// Folds a value into a hash.
constexpr uint64_t Mix(uint64_t hash, uint32_t value) {
  return (std::rotl(hash, 29) ^ value) * 0x9E3779B97F4A7C15;
}
template <typename Ints>
constexpr uint64_t HashOf(const Ints& values, uint64_t hash = 1) {
  for (const int value : values) hash = Mix(hash, value);
  return hash;
}

/// It takes 16 to 32 bytes for each number. `equals(number)` says whether that is the one sought.
class HashIndex {
 public:
  static constexpr int kAbsent = -1;

  template <typename Equals>
  int Find(uint64_t hash, const Equals& equals) const {
    return slots_[Probe(hash, equals)].number;
  }

  /// Adds `fresh` if nothing is found, and then returns that.
  template <typename Equals>
  int FindOrAdd(uint64_t hash, int fresh, const Equals& equals) {
    Slot& slot = slots_[Probe(hash, equals)];
    if (slot.number != kAbsent) return slot.number;
    slot = {Upper(hash), fresh};
    if (2 * ++count_ > slots_.size()) Grow();
    return fresh;
  }

 private:
  struct Slot {
    uint32_t hash = 0;
    int number = kAbsent;
  };

  static uint32_t Upper(uint64_t hash) { return hash >> 32; }
  size_t Home(uint32_t hash) const { return uint64_t{hash} * slots_.size() >> 32; }

  template <typename Equals>
  size_t Probe(uint64_t hash, const Equals& equals) const {
    for (size_t i = Home(Upper(hash));; i = (i + 1) & (slots_.size() - 1)) {
      const Slot slot = slots_[i];
      if (slot.number == kAbsent || (slot.hash == Upper(hash) && equals(slot.number))) return i;
    }
  }

  void Grow() {
    for (const Slot slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.number != kAbsent)
        slots_[Probe(uint64_t{slot.hash} << 32, [](int) { return false; })] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  size_t count_ = 0;
};

/// Numbers keys from 0, in the order in which they are first added. A key is a range of ints.
template <typename Key>
class Numbering {
 public:
  /// Returns its number, and whether it is new.
  std::pair<int, bool> Add(const Key& key) {
    const int number =
        index_.FindOrAdd(HashOf(key), size(), [&](int i) { return keys_[i] == key; });
    const bool is_new = number == size();
    if (is_new) keys_.push_back(key);
    return {number, is_new};
  }
  int Find(const Key& key) const {
    return index_.Find(HashOf(key), [&](int i) { return keys_[i] == key; });
  }

  int size() const { return static_cast<int>(keys_.size()); }
  const Key& operator[](int number) const { return keys_[number]; }

 private:
  HashIndex index_;
  std::vector<Key> keys_;
};

}  // namespace doppio
