#include "train/parcel-prefetcher.h"

namespace doppio {

ParcelPrefetcher::ParcelPrefetcher(UtteranceSource& reader, BatchSource& source,
                                   std::span<Parcel> ring, int threads, Timeline* timeline)
    : reader_(reader),
      source_(source),
      ring_(ring),
      threads_(threads),
      timeline_(timeline),
      producer_([this] { Read(); }, [this] { reader_.Cancel(); }) {}

bool ParcelPrefetcher::IsReady(std::chrono::milliseconds patience) {
  std::unique_lock lock(producer_.mutex);
  if (patience.count() > 0)
    producer_.changed.wait_for(lock, patience, [&] { return IsReadyLocked(); });
  return IsReadyLocked();
}

Parcel* ParcelPrefetcher::Take() {
  std::unique_lock lock(producer_.mutex);
  producer_.changed.wait(lock, [&] { return IsReadyLocked(); });
  if (producer_.error) std::rethrow_exception(producer_.error);
  return filled_ > taken_ ? &ring_[taken_++ % ring_.size()] : nullptr;
}

void ParcelPrefetcher::Release() {
  const std::scoped_lock lock(producer_.mutex);
  ++released_;
  producer_.changed.notify_all();
}

bool ParcelPrefetcher::Fill(Parcel& parcel) {
  const TimelineScope whole(timeline_, "reader", "reading a parcel");
  parcel.Clear();
  source_.Fill(parcel);
  if (parcel.batches.empty()) return false;
  const TimelineScope part(timeline_, "reader", "packing it");
  parcel.Pack(packers_, threads_);
  parcel.progress = reader_.Progress();
  parcel.data = reader_.digest();
  return true;
}

void ParcelPrefetcher::Read() {
  std::unique_lock lock(producer_.mutex);
  while (true) {
    producer_.changed.wait(
        lock, [&] { return producer_.must_stop || filled_ < released_ + ring_.size(); });
    if (producer_.must_stop) return;
    Parcel& parcel = ring_[filled_ % ring_.size()];
    lock.unlock();
    if (!Fill(parcel)) return;
    lock.lock();
    ++filled_;
    producer_.changed.notify_all();
  }
}

}  // namespace doppio
