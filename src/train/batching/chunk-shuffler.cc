#include "train/batching/chunk-shuffler.h"

#include <algorithm>
#include <utility>

#include "base/integers.h"

namespace doppio {

void ChunkShuffler::Fill(BatchGroup& group) {
  const size_t streams = options_.streams;
  int first_example = used_ < utterance_.frames ? group.AddUtterance(utterance_) : 0;
  // The group grows with a long utterance, which is then sent twice at most.
  size_t wanted = options_.batches * streams;
  while (group.pieces.size() < wanted) {
    if (used_ == utterance_.frames) {
      std::optional<Utterance> next = reader_.Next();
      if (!next) break;
      utterance_ = std::move(*next);
      used_ = 0;
      first_example = group.AddUtterance(utterance_);
    }
    const size_t left = CeilDiv(utterance_.frames - used_, options_.steps);
    wanted = std::max(wanted, (group.pieces.size() + left) / streams * streams);
    const int length = std::min(options_.steps, utterance_.frames - used_);
    group.pieces.Append({.first_example = first_example + used_, .length = length});
    used_ += length;
  }

  const std::span<StreamPiece> chunks = group.pieces.view();
  if (chunks.empty()) return;
  if (options_.randomize) Shuffle(chunks, random_);
  // Short utterances need fewer steps. They are rounded, so that few shapes of batch occur.
  const int longest = std::ranges::max(chunks, {}, &StreamPiece::length).length;
  const int steps = std::min(RoundUp(longest, 8), options_.steps);
  for (size_t first = 0; first < chunks.size(); first += streams) {
    const int count = static_cast<int>(std::min(streams, chunks.size() - first));
    Batch& batch =
        group.batches.emplace_back(Batch{.shape = {.rows = count * steps, .streams = count}});
    for (const StreamPiece& chunk : chunks.subspan(first, count)) batch.frames += chunk.length;
  }
}

}  // namespace doppio
