// Chooses which utterances run together in a forward pass.
#pragma once

#include <span>
#include <vector>

namespace doppio {

struct BatchLimits {
  int utterances;
  int rows;        // on the device at a time, with padding; one utterance alone may have more
  int chunk_size;  // the most frames that an utterance has on the device at a time
  bool is_padded;  // every utterance takes as many rows as the longest
};

/// Batches of indexes into `lengths`, each with its longest utterance first. Similar lengths go
/// together, so that little is padding. Utterances without frames are in no batch.
std::vector<std::vector<int>> PlanBatches(std::span<const int> lengths, const BatchLimits& limits);

}  // namespace doppio
