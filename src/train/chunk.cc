#include "train/chunk.h"

namespace doppio {

void Chunk::Clear() {
  frames.Resize(0);
  utterance_ends.clear();
  entries.Resize(0);
  examples.Resize(0);
  pieces.Resize(0);
  batches.clear();
}

int Chunk::AddUtterance(const Utterance& utterance) {
  const int first_row = rows();
  const int last_row = first_row + utterance.frames - 1;
  utterance_ends.push_back(last_row + 1);
  frames.Append(
      utterance.features.values().first(size_t(utterance.frames) * utterance.features.cols()));

  int first_entry = static_cast<int>(entries.size());
  entries.Append(utterance.targets.entries());
  const size_t first_example = examples.size();
  examples.Resize(first_example + utterance.frames);
  const std::span<Example> added = examples.view().subspan(first_example);
  for (int t = 0; t < utterance.frames; ++t) {
    const int count = static_cast<int>(utterance.targets.Frame(t).size());
    added[t] = {.row = first_row + t,
                .first_row = first_row,
                .last_row = last_row,
                .target = {first_entry, count, utterance.weights[t]}};
    first_entry += count;
  }
  return static_cast<int>(first_example);
}

}  // namespace doppio
