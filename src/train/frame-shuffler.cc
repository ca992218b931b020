#include "train/frame-shuffler.h"

#include <algorithm>
#include <utility>

namespace doppio {

void ShuffleOptions::Register(CommandLine& command_line) {
  command_line.Add("minibatch-size", &minibatch_size, "Frames in a batch");
  command_line.Add("randomizer-size", &randomizer_size, "Frames that are shuffled together");
  command_line.Add("randomize", &randomize, "Shuffle the frames");
}

void ShuffleOptions::Check() const {
  Require(minibatch_size > 0, "--minibatch-size must be positive but is {}", minibatch_size);
  Require(randomizer_size > 0, "--randomizer-size must be positive but is {}", randomizer_size);
}

FrameShuffler::FrameShuffler(UtteranceReader& reader, const ShuffleOptions& options, uint64_t seed)
    : reader_(reader), options_(options), random_(seed) {}

void FrameShuffler::Fill(Chunk& chunk) {
  const size_t batch = options_.minibatch_size;
  examples_.clear();
  for (Recent& recent : std::exchange(recent_, {})) Add(chunk, std::move(recent));

  bool has_more = true;
  while (has_more && examples_.size() <= std::max<size_t>(options_.randomizer_size, batch)) {
    std::optional<Utterance> utterance = reader_.Next();
    has_more = utterance.has_value();
    if (utterance) Add(chunk, {.utterance = std::move(*utterance)});
  }
  HoldBack(examples_.size() - (has_more ? examples_.size() % batch : 0));
  if (options_.randomize) Shuffle();

  chunk.examples.Append(examples_);
  for (size_t first = 0; first < examples_.size(); first += batch) {
    chunk.batch_rows.push_back(static_cast<int>(std::min(batch, examples_.size() - first)));
  }
}

void FrameShuffler::Add(Chunk& chunk, Recent recent) {
  const std::span weights = std::span(recent.utterance.weights).first(recent.utterance.frames);
  if (std::ranges::all_of(weights, [](float weight) { return weight == 0; })) return;

  recent.first_example = examples_.size();
  chunk.AddUtterance(recent.utterance, examples_);
  const auto first = examples_.begin() + recent.first_example;
  examples_.erase(std::remove_if(first, examples_.end(),
                                 [](const Example& example) { return example.target.weight == 0; }),
                  examples_.end());
  examples_.erase(first, first + recent.used);

  recent_.push_back(std::move(recent));
  // Less than a batch is ever held back, so older utterances can go.
  while (recent_.size() > 1 &&
         recent_[1].first_example + options_.minibatch_size <= examples_.size()) {
    recent_.pop_front();
  }
}

// The frames that don't fill a batch are the last in reading order. The next chunk gets their
// utterances again, whole, because splicing needs the neighbours.
void FrameShuffler::HoldBack(size_t kept) {
  while (recent_.size() > 1 && recent_[1].first_example <= kept) recent_.pop_front();
  if (kept == examples_.size()) {
    recent_.clear();
  } else {
    recent_.front().used += kept - recent_.front().first_example;
  }
  examples_.resize(kept);
}

// std::shuffle differs between libraries, and a seed should mean the same everywhere.
void FrameShuffler::Shuffle() {
  for (size_t count = examples_.size(); count > 1; --count) {
    std::swap(examples_[count - 1], examples_[(random_() >> 32) * count >> 32]);
  }
}

}  // namespace doppio
