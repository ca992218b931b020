#include "train/utterance-grouper.h"

#include <algorithm>
#include <bit>
#include <iterator>

namespace doppio {
namespace {

constexpr int64_t kBatchesAhead = 32;
constexpr int64_t kMostFramesAhead = 1 << 21;

int RoundUp(int steps) {
  const int unit = std::max(1, static_cast<int>(std::bit_floor(unsigned(steps))) / 16);
  return (steps + unit - 1) / unit * unit;
}

}  // namespace

void UtteranceGrouper::Fill(Chunk& chunk) {
  while (chunk.rows() < kChunkFrames) {
    ReadAhead();
    if (pool_.empty()) return;
    AddBatch(chunk);
  }
}

void UtteranceGrouper::ReadAhead() {
  const int64_t enough_frames = std::max<int64_t>(
      std::min(kBatchesAhead * options_.max_frames, kMostFramesAhead), options_.max_frames);
  while (pool_frames_ < enough_frames && std::ssize(pool_) < kBatchesAhead * options_.streams) {
    std::optional<Utterance> utterance = reader_.Next();
    if (!utterance) return;
    // A turn lies within the look-ahead of its place, so no utterance waits for ever. Its low half
    // keeps it unique.
    const uint64_t delay = options_.randomize ? random_() % (kBatchesAhead * options_.streams) : 0;
    const uint64_t turn = (count_ + delay) << 32 | static_cast<uint32_t>(count_);
    ++count_;
    const int frames = utterance->frames;
    pool_frames_ += frames;
    turns_[turn] = pool_.emplace(std::pair(frames, turn), std::move(*utterance)).first;
  }
}

std::pair<UtteranceGrouper::Pool::iterator, UtteranceGrouper::Pool::iterator>
UtteranceGrouper::ChooseBatch() {
  const auto length = [](Pool::iterator entry) { return entry->second.frames; };
  auto first = turns_.begin()->second;
  auto last = first;
  const int wanted = length(first);
  for (int64_t count = 2; count <= options_.streams; ++count) {
    const bool may_go_down = first != pool_.begin() && count * length(last) <= options_.max_frames;
    const bool may_go_up =
        std::next(last) != pool_.end() && count * length(std::next(last)) <= options_.max_frames;
    if (may_go_up &&
        (!may_go_down || length(std::next(last)) - wanted <= wanted - length(std::prev(first)))) {
      ++last;
    } else if (may_go_down) {
      --first;
    } else {
      break;
    }
  }
  return {first, std::next(last)};
}

void UtteranceGrouper::AddBatch(Chunk& chunk) {
  const auto [begin, end] = ChooseBatch();
  const int longest = std::prev(end)->second.frames;
  Batch batch{.shape = {.streams = static_cast<int>(std::distance(begin, end))}};
  batch.shape.rows = batch.shape.streams * (options_.rounds_steps ? RoundUp(longest) : longest);
  for (auto entry = begin; entry != end; ++entry) {
    const Utterance& utterance = entry->second;
    chunk.pieces.Append(
        {.first_example = chunk.AddUtterance(utterance), .length = utterance.frames});
    batch.frames += utterance.frames;
    turns_.erase(entry->first.second);
  }
  pool_.erase(begin, end);
  pool_frames_ -= batch.frames;
  chunk.batches.push_back(batch);
}

}  // namespace doppio
