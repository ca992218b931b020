// Truncated back-propagation through time: a few steps from each of several utterances.
#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "train/batching/batch-group.h"

namespace doppio {

struct ChunkingOptions {
  int streams;
  int steps;
  bool randomize;  // the utterances, among the next few for each stream
};

/// A stream takes the next utterance once it has finished one; a short last piece is padded. When
/// the data ends, batches go on until every stream has finished.
class StreamChunker final : public BatchSource {
 public:
  StreamChunker(UtteranceSource& reader, const ChunkingOptions& options, uint64_t seed)
      : reader_(reader), options_(options), random_(seed), streams_(options.streams) {}

  void Fill(BatchGroup& group) override;

 private:
  struct Stream {
    Utterance utterance;
    int first_example = 0;  // in the group
    int used = 0;

    int left() const { return utterance.frames - used; }
  };

  std::optional<Utterance> NextUtterance();
  /// Returns whether any stream has frames.
  bool RefillStreams(BatchGroup& group);

  UtteranceSource& reader_;
  ChunkingOptions options_;
  std::mt19937_64 random_;
  std::vector<Utterance> choice_;
  std::vector<Stream> streams_;
};

}  // namespace doppio
