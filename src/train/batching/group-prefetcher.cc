#include "train/batching/group-prefetcher.h"

namespace doppio {

GroupPrefetcher::GroupPrefetcher(UtteranceSource& reader, BatchSource& source,
                                 std::span<BatchGroup> ring, int threads, Timeline* timeline)
    : reader_(reader),
      source_(source),
      ring_(ring),
      threads_(threads),
      timeline_(timeline),
      producer_([this] { Read(); }, [this] { reader_.Cancel(); }) {}

bool GroupPrefetcher::IsReady(std::chrono::milliseconds patience) {
  std::unique_lock lock(producer_.mutex);
  if (patience.count() > 0)
    producer_.changed.wait_for(lock, patience, [&] { return IsReadyLocked(); });
  return IsReadyLocked();
}

BatchGroup* GroupPrefetcher::Take() {
  std::unique_lock lock(producer_.mutex);
  producer_.changed.wait(lock, [&] { return IsReadyLocked(); });
  if (producer_.error) std::rethrow_exception(producer_.error);
  return filled_ > taken_ ? &ring_[taken_++ % ring_.size()] : nullptr;
}

void GroupPrefetcher::Release() {
  const std::scoped_lock lock(producer_.mutex);
  ++released_;
  producer_.changed.notify_all();
}

bool GroupPrefetcher::Fill(BatchGroup& group) {
  const TimelineScope whole(timeline_, "reader", "reading a group");
  group.Clear();
  source_.Fill(group);
  if (group.batches.empty()) return false;
  const TimelineScope part(timeline_, "reader", "packing it");
  group.Pack(packers_, threads_);
  group.progress = reader_.Progress();
  group.data = reader_.digest();
  return true;
}

void GroupPrefetcher::Read() {
  std::unique_lock lock(producer_.mutex);
  while (true) {
    producer_.changed.wait(
        lock, [&] { return producer_.must_stop || filled_ < released_ + ring_.size(); });
    if (producer_.must_stop) return;
    BatchGroup& group = ring_[filled_ % ring_.size()];
    lock.unlock();
    if (!Fill(group)) return;
    lock.lock();
    ++filled_;
    producer_.changed.notify_all();
  }
}

}  // namespace doppio
