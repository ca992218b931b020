// Reads on a thread of its own, while the device trains.
#pragma once

#include <chrono>
#include <span>

#include "base/producer.h"
#include "profile/timeline.h"
#include "train/batching/batch-group.h"

namespace doppio {

/// Fills a ring of groups in turn, so memory does not depend on the size of the corpus.
class GroupPrefetcher {
 public:
  /// `source` cuts what `reader` gives. Both, the ring and the timeline, if there is one, must
  /// outlive this.
  GroupPrefetcher(UtteranceSource& reader, BatchSource& source, std::span<BatchGroup> ring,
                  int threads, Timeline* timeline);

  /// Whether Take() would return at once, after waiting so long for that.
  bool IsReady(std::chrono::milliseconds patience = {});
  /// The next group, or null at the end. Throws what the reader threw.
  BatchGroup* Take();
  /// Lets the reader fill the oldest group that was taken again.
  void Release();

 private:
  void Read();
  /// Returns whether there was anything left.
  bool Fill(BatchGroup& group);
  bool IsReadyLocked() const { return filled_ > taken_ || producer_.has_ended; }

  UtteranceSource& reader_;
  BatchSource& source_;
  std::span<BatchGroup> ring_;
  ThreadPool packers_;
  int threads_;
  Timeline* timeline_;

  size_t filled_ = 0;
  size_t taken_ = 0;
  size_t released_ = 0;
  Producer producer_;
};

}  // namespace doppio
