// Features that are read and checked ahead, in the table's order.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "io/table-reader.h"
#include "nnet/input/feature-transform.h"
#include "train/data/data-set.h"
#include "train/data/read-ahead.h"

namespace doppio {

/// Up to `threads` threads take turns with the lines of a script file. Other tables get one.
class FeatureStream {
 public:
  struct Entry {
    std::string key;
    Matrix features;
    std::optional<double> progress;  // the share of the table up to here, if that is known
  };

  FeatureStream(const std::string& rspecifier, const FeatureCheck& check, int threads,
                DataShare share = {});
  ~FeatureStream() { Cancel(); }

  const std::string& name() const { return tables_.front().name(); }
  std::optional<Entry> Next();
  /// Once that has given nothing: a checksum of all keys in their order, those of other shares too.
  uint64_t order() const { return orders_[turn_]; }

  /// Makes a Next() that waits for a pipe throw. Any thread may call this.
  void Cancel();

 private:
  std::optional<Entry> Read(int thread, int skipped);

  FeatureCheck check_;
  std::deque<SequentialReader<Matrix>> tables_;
  std::vector<uint64_t> orders_;  // as far as each of those has been read
  std::deque<ReadAhead<Entry>> readers_;
  size_t turn_ = 0;
};

}  // namespace doppio
