#include "nnet/feature-queue.h"

#include <optional>
#include <utility>

#include "base/error.h"

namespace doppio {

FeatureQueue::FeatureQueue(std::string_view rspecifier, const FeatureCheck& check,
                           GroupLimits limits, Timeline* timeline)
    : reader_(rspecifier),
      check_(check),
      limits_(limits),
      timeline_(timeline),
      is_pipe_(!reader_.Progress()),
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

FeatureQueue::~FeatureQueue() {
  {
    const std::scoped_lock lock(mutex_);
    must_stop_ = true;
    if (!has_ended_) reader_.Cancel();
  }
  changed_.notify_all();
  thread_.join();
}

std::string FeatureQueue::Place(std::string_view key) const { return UtterancePlace(name(), key); }

FeatureQueue::Group FeatureQueue::Take() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return CanTakeLocked(); });
  if (group_.empty() && error_) std::rethrow_exception(error_);
  frames_ = 0;
  changed_.notify_all();
  return std::exchange(group_, {});
}

bool FeatureQueue::IsReady() {
  const std::scoped_lock lock(mutex_);
  return CanTakeLocked() && !group_.empty();
}

std::optional<TableEntry<Matrix>> FeatureQueue::ReadOne() {
  const TimelineScope span(timeline_, "reader", "reading an utterance");
  std::optional<TableEntry<Matrix>> entry = reader_.Next();
  if (entry && entry->value.rows() > 0) InContext(Place(entry->key), [&] { check_(entry->value); });
  return entry;
}

void FeatureQueue::Read() {
  while (std::optional<TableEntry<Matrix>> entry = ReadOne()) {
    std::unique_lock lock(mutex_);
    frames_ += entry->value.rows();
    group_.push_back(std::move(*entry));
    changed_.notify_all();
    changed_.wait(lock, [&] { return must_stop_ || !IsFullLocked(); });
    if (must_stop_) return;
  }
}

bool FeatureQueue::IsFullLocked() const {
  return std::ssize(group_) >= limits_.utterances || frames_ >= limits_.frames;
}

}  // namespace doppio
