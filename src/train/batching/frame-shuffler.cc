#include "train/batching/frame-shuffler.h"

#include <algorithm>
#include <utility>

#include "cumatrix/ops/randomize.h"

namespace doppio {

FrameShuffler::FrameShuffler(UtteranceSource& reader, const ShuffleOptions& options, uint64_t seed)
    : reader_(reader), options_(options), random_(seed) {}

void FrameShuffler::Fill(BatchGroup& group) {
  const size_t batch = options_.minibatch_size;
  PinnedVector<Example>& examples = group.examples;
  for (RecentUtterance& recent : std::exchange(recent_, {})) Add(group, std::move(recent));

  bool has_more = true;
  while (has_more && examples.size() <= std::max<size_t>(options_.randomizer_size, batch)) {
    std::optional<Utterance> utterance = reader_.Next();
    has_more = utterance.has_value();
    if (utterance) Add(group, {.utterance = std::move(*utterance)});
  }
  HoldBack(examples, examples.size() - (has_more ? examples.size() % batch : 0));
  if (options_.randomize) Shuffle(examples.view(), random_);

  for (size_t first = 0; first < examples.size(); first += batch) {
    const int rows = static_cast<int>(std::min(batch, examples.size() - first));
    group.batches.push_back({.shape = {.rows = rows}, .frames = rows});
  }
}

void FrameShuffler::Add(BatchGroup& group, RecentUtterance recent) {
  const std::span weights = std::span(recent.utterance.weights).first(recent.utterance.rows);
  if (std::ranges::all_of(weights, [](float weight) { return weight == 0; })) return;

  recent.first_example = group.AddUtterance(recent.utterance);
  const std::span<Example> added = group.examples.view().subspan(recent.first_example);
  auto end = std::remove_if(added.begin(), added.end(),
                            [](const Example& example) { return example.target.weight == 0; });
  end = std::shift_left(added.begin(), end, recent.used);
  group.examples.Resize(recent.first_example + (end - added.begin()));

  recent_.push_back(std::move(recent));
  // Less than a batch is ever held back, so older utterances can go.
  while (recent_.size() > 1 &&
         recent_[1].first_example + options_.minibatch_size <= group.examples.size()) {
    recent_.pop_front();
  }
}

// The frames that don't fill a batch are the last in reading order. The next group gets their
// utterances again, whole, because splicing needs the neighbours.
void FrameShuffler::HoldBack(PinnedVector<Example>& examples, size_t kept) {
  while (recent_.size() > 1 && recent_[1].first_example <= kept) recent_.pop_front();
  if (kept == examples.size()) {
    recent_.clear();
  } else {
    recent_.front().used += kept - recent_.front().first_example;
  }
  examples.Resize(kept);
}

}  // namespace doppio
