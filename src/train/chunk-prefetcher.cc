#include "train/chunk-prefetcher.h"

namespace doppio {

ChunkPrefetcher::ChunkPrefetcher(UtteranceReader& reader, BatchSource& source,
                                 std::span<Chunk> ring, int threads, Timeline* timeline)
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

ChunkPrefetcher::~ChunkPrefetcher() {
  {
    const std::scoped_lock lock(mutex_);
    must_stop_ = true;
    if (!has_ended_) reader_.Cancel();
  }
  changed_.notify_all();
  thread_.join();
}

bool ChunkPrefetcher::IsReady(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  if (patience.count() > 0) changed_.wait_for(lock, patience, [&] { return IsReadyLocked(); });
  return IsReadyLocked();
}

Chunk* ChunkPrefetcher::Take() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return IsReadyLocked(); });
  if (error_) std::rethrow_exception(error_);
  return filled_ > taken_ ? &ring_[taken_++ % ring_.size()] : nullptr;
}

void ChunkPrefetcher::Release() {
  const std::scoped_lock lock(mutex_);
  ++released_;
  changed_.notify_all();
}

bool ChunkPrefetcher::Fill(Chunk& chunk) {
  const TimelineScope whole(timeline_, "reader", "reading a chunk");
  chunk.Clear();
  source_.Fill(chunk);
  if (chunk.batches.empty()) return false;
  const TimelineScope part(timeline_, "reader", "packing it");
  chunk.Pack(threads_);
  chunk.progress = reader_.Progress();
  chunk.data = reader_.digest();
  return true;
}

void ChunkPrefetcher::Read() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return must_stop_ || filled_ < released_ + ring_.size(); });
    if (must_stop_) return;
    Chunk& chunk = ring_[filled_ % ring_.size()];
    lock.unlock();
    if (!Fill(chunk)) return;
    lock.lock();
    ++filled_;
    changed_.notify_all();
  }
}

}  // namespace doppio
