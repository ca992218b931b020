// Features that are read and checked ahead, in the table's order.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "io/table-reader.h"
#include "nnet/input/feature-transform.h"
#include "train/data/data-set.h"
#include "train/data/feature-cache.h"
#include "train/data/read-ahead.h"

namespace doppio {

/// Up to `threads` threads take turns with the lines of a script file. Other tables get one.
class FeatureStream {
 public:
  using Entry = FeatureEntry;

  /// With a `cache`, a table that is kept there is not read. Any other is kept there if it fits.
  FeatureStream(const std::string& rspecifier, const FeatureCheck& check, int threads,
                DataShare share = {}, FeatureCache* cache = nullptr);
  ~FeatureStream() { Cancel(); }

  const std::string& name() const {
    return cached_ != nullptr ? cached_->name : tables_.front().name();
  }
  std::optional<Entry> Next();
  /// Once that has given nothing: a checksum of all keys in their order, those of other shares too.
  uint64_t order() const { return cached_ != nullptr ? cached_->order : orders_[turn_]; }

  /// Makes a Next() that waits for a pipe throw. Any thread may call this.
  void Cancel();

 private:
  std::optional<Entry> Read(int thread, int skipped);
  void Record(const std::optional<Entry>& entry);

  std::string rspecifier_;
  FeatureCache* cache_;
  const CachedTable* cached_;
  size_t next_cached_ = 0;
  double room_;  // for the recording; 0 if there is none
  CachedTable recording_;

  FeatureCheck check_;
  std::deque<SequentialReader<Matrix>> tables_;
  std::vector<uint64_t> orders_;  // as far as each of those has been read
  std::deque<ReadAhead<Entry>> readers_;
  size_t turn_ = 0;
};

}  // namespace doppio
