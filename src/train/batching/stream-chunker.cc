#include "train/batching/stream-chunker.h"

#include <algorithm>
#include <utility>

namespace doppio {

void StreamChunker::Fill(BatchGroup& group) {
  // Unfinished utterances are sent again, whole, because splicing needs the neighbours. A group
  // gets at least twice as many new frames, so that little is sent twice.
  for (Stream& stream : streams_) {
    if (stream.left() > 0) stream.first_example = group.AddUtterance(stream.utterance);
  }
  const int64_t enough_rows = group.rows + std::max<int64_t>(kGroupFrames, 2 * int64_t{group.rows});
  while (group.rows < enough_rows && RefillStreams(group)) {
    const int streams = static_cast<int>(streams_.size());
    Batch& batch = group.batches.emplace_back(Batch{
        .shape = {.rows = options_.steps * streams, .streams = streams, .carries_state = true}});
    for (Stream& stream : streams_) {
      const int length = std::min(options_.steps, stream.left());
      group.pieces.Append({.first_example = stream.first_example + stream.used,
                           .length = length,
                           .continues = stream.used > 0 ? 1 : 0});
      stream.used += length;
      batch.frames += length;
    }
  }
}

std::optional<Utterance> StreamChunker::NextUtterance() {
  if (!options_.randomize) return reader_.Next();
  // The choice grows by one each time, so that the first batch needn't wait for all of it.
  constexpr size_t kChoicePerStream = 16;
  for (int i = 0; i < 2 && choice_.size() < kChoicePerStream * streams_.size(); ++i) {
    if (std::optional<Utterance> utterance = reader_.Next())
      choice_.push_back(std::move(*utterance));
  }
  if (choice_.empty()) return std::nullopt;
  std::swap(choice_[random_() % choice_.size()], choice_.back());
  Utterance chosen = std::move(choice_.back());
  choice_.pop_back();
  return chosen;
}

bool StreamChunker::RefillStreams(BatchGroup& group) {
  for (Stream& stream : streams_) {
    if (stream.left() > 0) continue;
    if (std::optional<Utterance> utterance = NextUtterance()) {
      stream = {.utterance = std::move(*utterance)};
      stream.first_example = group.AddUtterance(stream.utterance);
    }
  }
  return std::ranges::any_of(streams_, [](const Stream& stream) { return stream.left() > 0; });
}

}  // namespace doppio
