#include "train/chunk.h"

#include <algorithm>

namespace doppio {

void Chunk::Clear() {
  frames.Resize(0);
  utterance_ends.clear();
  unpacked.clear();
  entries.Resize(0);
  examples.Resize(0);
  pieces.Resize(0);
  batches.clear();
}

int Chunk::AddUtterance(const Utterance& utterance) {
  const int first_row = rows();
  const int last_row = first_row + utterance.frames - 1;
  utterance_ends.push_back(last_row + 1);
  unpacked.push_back(utterance.features);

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

// The frames have long left the cache, and one core can't fetch them as fast as a GPU uses them.
void Chunk::Pack(int threads) {
  if (unpacked.empty()) return;
  const size_t dim = unpacked.front()->cols();
  frames.Resize(rows() * dim);
#pragma omp parallel for num_threads(threads) schedule(dynamic)
  for (size_t i = 0; i < unpacked.size(); ++i) {
    const int first = i == 0 ? 0 : utterance_ends[i - 1];
    std::copy_n(unpacked[i]->values().data(), (utterance_ends[i] - first) * dim,
                &frames.view()[first * dim]);
  }
  unpacked.clear();
}

}  // namespace doppio
