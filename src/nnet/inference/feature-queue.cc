#include "nnet/inference/feature-queue.h"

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
      producer_([this] { Read(); }, [this] { reader_.Cancel(); }) {}

std::string FeatureQueue::Place(std::string_view key) const { return UtterancePlace(name(), key); }

FeatureQueue::Group FeatureQueue::Take() {
  std::unique_lock lock(producer_.mutex);
  producer_.changed.wait(lock, [&] {
    return producer_.must_stop || producer_.has_ended ||
           (is_pipe_ ? !group_.empty() : IsFullLocked());
  });
  if (producer_.must_stop) return {};
  frames_ = 0;
  producer_.changed.notify_all();
  return std::exchange(group_, {});
}

void FeatureQueue::Stop() {
  const std::scoped_lock lock(producer_.mutex);
  producer_.must_stop = true;
  producer_.changed.notify_all();
}

void FeatureQueue::Close() {
  const std::scoped_lock lock(producer_.mutex);
  if (producer_.error) std::rethrow_exception(producer_.error);
}

std::optional<TableEntry<Matrix>> FeatureQueue::ReadOne() {
  const TimelineScope span(timeline_, "reader", "reading an utterance");
  std::optional<TableEntry<Matrix>> entry = reader_.Next();
  if (entry && entry->value.rows() > 0) InContext(Place(entry->key), [&] { check_(entry->value); });
  return entry;
}

void FeatureQueue::Read() {
  while (std::optional<TableEntry<Matrix>> entry = ReadOne()) {
    std::unique_lock lock(producer_.mutex);
    frames_ += entry->value.rows();
    group_.push_back(std::move(*entry));
    producer_.changed.notify_all();
    producer_.changed.wait(lock, [&] { return producer_.must_stop || !IsFullLocked(); });
    if (producer_.must_stop) return;
  }
}

bool FeatureQueue::IsFullLocked() const {
  return std::ssize(group_) >= limits_.utterances || frames_ >= limits_.frames;
}

}  // namespace doppio
