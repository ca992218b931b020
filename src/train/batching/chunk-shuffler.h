// Batches of chunks drawn from many utterances, for networks with a finite context.
#pragma once

#include <cstdint>
#include <optional>
#include <random>

#include "train/batching/batch-group.h"

namespace doppio {

struct ChunkShuffleOptions {
  int streams;  // chunks in a batch
  int steps;    // outputs in a chunk
  int batches;  // whose chunks are shuffled together
  bool randomize;
};

/// Each output is in one chunk, and an utterance's last chunk is padded. The group holds whole
/// utterances, so a chunk gets its true context. Only the very last batch may have fewer chunks.
class ChunkShuffler final : public BatchSource {
 public:
  ChunkShuffler(UtteranceSource& reader, const ChunkShuffleOptions& options, uint64_t seed)
      : reader_(reader), options_(options), random_(seed) {}

  void Fill(BatchGroup& group) override;

 private:
  UtteranceSource& reader_;
  ChunkShuffleOptions options_;
  std::mt19937_64 random_;
  Utterance utterance_;  // the last, which may have chunks for the next group too
  int used_ = 0;         // of its outputs
};

}  // namespace doppio
