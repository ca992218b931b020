#include "train/parcel-prefetcher.h"

namespace doppio {

ParcelPrefetcher::ParcelPrefetcher(UtteranceReader& reader, BatchSource& source,
                                   std::span<Parcel> ring, int threads, Timeline* timeline)
    : reader_(reader),
      source_(source),
      ring_(ring),
      threads_(threads),
      timeline_(timeline),
      thread_([this] {
        std::exception_ptr error;
        try {
          Read();
        } catch (...) {
          error = std::current_exception();
        }
        const std::scoped_lock lock(mutex_);
        error_ = error;
        has_ended_ = true;
        changed_.notify_all();
      }) {}

ParcelPrefetcher::~ParcelPrefetcher() {
  {
    const std::scoped_lock lock(mutex_);
    must_stop_ = true;
    if (!has_ended_) reader_.Cancel();
  }
  changed_.notify_all();
  thread_.join();
}

bool ParcelPrefetcher::IsReady(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  if (patience.count() > 0) changed_.wait_for(lock, patience, [&] { return IsReadyLocked(); });
  return IsReadyLocked();
}

Parcel* ParcelPrefetcher::Take() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return IsReadyLocked(); });
  if (error_) std::rethrow_exception(error_);
  return filled_ > taken_ ? &ring_[taken_++ % ring_.size()] : nullptr;
}

void ParcelPrefetcher::Release() {
  const std::scoped_lock lock(mutex_);
  ++released_;
  changed_.notify_all();
}

bool ParcelPrefetcher::Fill(Parcel& parcel) {
  const TimelineScope whole(timeline_, "reader", "reading a parcel");
  parcel.Clear();
  source_.Fill(parcel);
  if (parcel.batches.empty()) return false;
  const TimelineScope part(timeline_, "reader", "packing it");
  parcel.Pack(threads_);
  parcel.progress = reader_.Progress();
  parcel.data = reader_.digest();
  return true;
}

void ParcelPrefetcher::Read() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return must_stop_ || filled_ < released_ + ring_.size(); });
    if (must_stop_) return;
    Parcel& parcel = ring_[filled_ % ring_.size()];
    lock.unlock();
    if (!Fill(parcel)) return;
    lock.lock();
    ++filled_;
    changed_.notify_all();
  }
}

}  // namespace doppio
