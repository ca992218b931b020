#include "train/data/feature-cache.h"

#include <algorithm>
#include <utility>

#include "base/byte-size.h"
#include "base/cores.h"
#include "base/log.h"
#include "profile/figures.h"

namespace doppio {

FeatureCache::FeatureCache(const std::string& size, int ranks) {
  constexpr double kLargestAutomatic = 8e9;
  if (size == "auto") {
    room_ = std::min(UsableMemory() / 4, kLargestAutomatic) / ranks;  // all may be on this machine
  } else if (size != "0") {
    room_ = InContext("--cache-size", [&] { return ParseBytes(size); });
  }
}

const CachedTable* FeatureCache::Find(const std::string& rspecifier) const {
  const std::scoped_lock lock(mutex_);
  const auto found = tables_.find(rspecifier);
  if (found == tables_.end()) return nullptr;
  const std::optional<CachedTable>& table = found->second;
  return table ? &*table : nullptr;
}

double FeatureCache::RoomFor(const std::string& rspecifier) const {
  const std::scoped_lock lock(mutex_);
  return tables_.contains(rspecifier) ? 0 : room_;
}

void FeatureCache::Keep(const std::string& rspecifier, CachedTable table) {
  const std::scoped_lock lock(mutex_);
  Log("Keeping {} of features in memory, from {}", WithPrefix(table.bytes, "B"), table.name);
  room_ -= table.bytes;
  tables_.emplace(rspecifier, std::move(table));
}

void FeatureCache::Refuse(const std::string& rspecifier) {
  const std::scoped_lock lock(mutex_);
  Log("{} does not fit into --cache-size, so each pass reads it again", rspecifier);
  tables_.emplace(rspecifier, std::nullopt);
}

}  // namespace doppio
