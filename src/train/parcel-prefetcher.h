// Reads on a thread of its own, while the device trains.
#pragma once

#include <chrono>
#include <span>

#include "base/producer.h"
#include "profile/timeline.h"
#include "train/parcel.h"

namespace doppio {

/// Fills a ring of parcels in turn, so memory does not depend on the size of the corpus.
class ParcelPrefetcher {
 public:
  /// `source` cuts what `reader` gives. Both, the ring and the timeline, if there is one, must
  /// outlive this.
  ParcelPrefetcher(UtteranceSource& reader, BatchSource& source, std::span<Parcel> ring,
                   int threads, Timeline* timeline);

  /// Whether Take() would return at once, after waiting so long for that.
  bool IsReady(std::chrono::milliseconds patience = {});
  /// The next parcel, or null at the end. Throws what the reader threw.
  Parcel* Take();
  /// Lets the reader fill the oldest parcel that was taken again.
  void Release();

 private:
  void Read();
  /// Returns whether there was anything left.
  bool Fill(Parcel& parcel);
  bool IsReadyLocked() const { return filled_ > taken_ || producer_.has_ended; }

  UtteranceSource& reader_;
  BatchSource& source_;
  std::span<Parcel> ring_;
  ThreadPool packers_;
  int threads_;
  Timeline* timeline_;

  size_t filled_ = 0;
  size_t taken_ = 0;
  size_t released_ = 0;
  Producer producer_;
};

}  // namespace doppio
