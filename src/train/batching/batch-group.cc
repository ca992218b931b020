#include "train/batching/batch-group.h"

#include <algorithm>

#include "cumatrix/ops/randomize.h"

namespace doppio {

void BatchGroup::Clear() {
  frames.Resize(0);
  rows = 0;
  utterances.Resize(0);
  most_labels = 0;
  unpacked.clear();
  entries.Resize(0);
  examples.Resize(0);
  pieces.Resize(0);
  batches.clear();
}

int BatchGroup::AddUtterance(const Utterance& utterance) {
  const int first_row = rows;
  rows += utterance.rows;
  utterances.Append({first_row, utterance.rows, utterance.random});
  unpacked.push_back(utterance.features);

  const Posterior& targets = utterance.targets;
  const int first_entry = static_cast<int>(entries.size());
  entries.Append(targets.entries());
  for (const EntryRange range : utterance.ranges) most_labels = std::max(most_labels, range.count);
  const size_t first_example = examples.size();
  examples.Resize(first_example + utterance.frames);
  const std::span<Example> added = examples.view().subspan(first_example);
  for (int t = 0; t < utterance.frames; ++t) {
    const int row = utterance.RowOf(t);
    const EntryRange range =
        !utterance.ranges.empty()
            ? utterance.ranges[t]
            : EntryRange{targets.FirstEntry(row), static_cast<int>(targets.Frame(row).size())};
    const FrameTarget target{first_entry + range.first, range.count, utterance.weights[row]};
    added[t] = {
        .row = first_row + row, .first_row = first_row, .last_row = rows - 1, .target = target};
  }
  return static_cast<int>(first_example);
}

// The frames have long left the cache, and one core can't fetch them as fast as a GPU uses them.
void BatchGroup::Pack(ThreadPool& pool, int threads) {
  if (unpacked.empty()) return;
  const size_t dim = unpacked.front()->cols();
  frames.Resize(rows * dim);
  std::atomic<size_t> next = 0;
  pool.Run(threads, threads, [&](int /*part*/) {
    for (size_t i = next++; i < unpacked.size(); i = next++) {
      const UtteranceRows place = utterances.view()[i];
      std::copy_n(unpacked[i]->values().data(), place.rows * dim,
                  &frames.view()[place.first_row * dim]);
    }
  });
  unpacked.clear();
}

}  // namespace doppio
