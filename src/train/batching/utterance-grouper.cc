#include "train/batching/utterance-grouper.h"

#include <algorithm>
#include <bit>
#include <iterator>

namespace doppio {
namespace {

constexpr int64_t kBatchesAhead = 32;
constexpr int64_t kShuffledBatches = 8;
constexpr int64_t kMostFramesAhead = 1 << 21;

constexpr size_t kExactLengths = 8;

}  // namespace

void UtteranceGrouper::Fill(BatchGroup& group) {
  while (group.rows < kGroupFrames) {
    while ((pool_.empty() || !IsGoodEnough(Gather())) && ReadMore()) continue;
    if (pool_.empty()) return;
    AddBatch(Gather(), group);
  }
}

bool UtteranceGrouper::ReadMore() {
  const int64_t most_frames = std::max<int64_t>(
      std::min(kBatchesAhead * options_.max_frames, kMostFramesAhead), options_.max_frames);
  const uint64_t before = count_;
  while (count_ - before < static_cast<uint64_t>(options_.streams) && pool_frames_ < most_frames &&
         std::ssize(pool_) < kBatchesAhead * options_.streams) {
    std::optional<Utterance> utterance = reader_.Next();
    if (!utterance) break;
    // A turn lies within the look-ahead of its place, so no utterance waits for ever. Its low half
    // keeps it unique.
    const uint64_t delay = options_.randomize ? random_() % (kBatchesAhead * options_.streams) : 0;
    const uint64_t turn = (count_ + delay) << 32 | static_cast<uint32_t>(count_);
    ++count_;
    const int frames = utterance->frames;
    pool_frames_ += frames;
    turns_[turn] = pool_.emplace(std::pair(frames, turn), std::move(*utterance)).first;
  }
  return count_ > before;
}

bool UtteranceGrouper::IsGoodEnough(Selection selection) const {
  // A shuffle needs some choice, though not at the price of a slow start.
  const int64_t taken = count_ - pool_.size();
  if (options_.randomize &&
      std::ssize(pool_) < std::min(taken / 8, kShuffledBatches * options_.streams)) {
    return false;
  }
  const int64_t count = std::ranges::distance(selection);
  const int64_t longest = selection.back().second.frames;
  int64_t padding = 0;
  for (const auto& [key, utterance] : selection) padding += longest - utterance.frames;
  const bool is_full = count == options_.streams || (count + 1) * longest > options_.max_frames;
  return is_full && 64 * padding <= count * longest;
}

UtteranceGrouper::Selection UtteranceGrouper::Gather() {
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

// Data of a few lengths, such as text that was cut into pieces, needs no rounding.
int UtteranceGrouper::StepsFor(int longest) {
  if (exact_lengths_.size() < kExactLengths) exact_lengths_.insert(longest);
  if (!options_.rounds_steps || exact_lengths_.contains(longest)) return longest;
  const int unit = std::max(1, static_cast<int>(std::bit_floor(unsigned(longest))) / 16);
  return (longest + unit - 1) / unit * unit;
}

void UtteranceGrouper::AddBatch(Selection selection, BatchGroup& group) {
  const auto [begin, end] = selection;
  const int longest = std::prev(end)->second.frames;
  Batch batch{.shape = {.streams = static_cast<int>(std::distance(begin, end))}};
  batch.shape.rows = batch.shape.streams * StepsFor(longest);
  for (auto entry = begin; entry != end; ++entry) {
    const Utterance& utterance = entry->second;
    group.pieces.Append(
        {.first_example = group.AddUtterance(utterance), .length = utterance.frames});
    batch.frames += utterance.frames;
    turns_.erase(entry->first.second);
  }
  pool_.erase(begin, end);
  pool_frames_ -= batch.frames;
  group.batches.push_back(batch);
}

}  // namespace doppio
