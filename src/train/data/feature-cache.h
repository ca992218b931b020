// Keeps tables of features in memory, so that later passes neither read them nor run their pipes.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "matrix/matrix.h"

namespace doppio {

struct FeatureEntry {
  std::string key;
  std::shared_ptr<const Matrix> features;
  std::optional<double> progress;  // the share of the table up to here, if that is known
};

/// All that a pass has read of a table.
struct CachedTable {
  std::string name;
  std::vector<FeatureEntry> entries;
  uint64_t order = 0;  // see FeatureStream::order()
  double bytes = 0;
};

/// A pipe can't skip what is kept, so a table is kept whole or not at all. Any thread may call
/// this.
class FeatureCache {
 public:
  /// `size` is the value of --cache-size.
  FeatureCache(const std::string& size, int ranks);

  /// Null unless it is kept. It lasts as long as this object.
  const CachedTable* Find(const std::string& rspecifier) const;
  /// The bytes that this table may take. They are 0 once it has been refused.
  double RoomFor(const std::string& rspecifier) const;
  void Keep(const std::string& rspecifier, CachedTable table);
  void Refuse(const std::string& rspecifier);

 private:
  mutable std::mutex mutex_;
  double room_ = 0;
  std::map<std::string, std::optional<CachedTable>> tables_;
};

}  // namespace doppio
