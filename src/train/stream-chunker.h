// Truncated back-propagation through time: a few steps from each of several utterances.
#pragma once

#include <vector>

#include "train/chunk.h"

namespace doppio {

/// A stream takes the next utterance once it has finished one; a short last piece is padded. When
/// the data ends, batches go on until every stream has finished.
class StreamChunker final : public BatchSource {
 public:
  StreamChunker(UtteranceReader& reader, int streams, int steps)
      : reader_(reader), steps_(steps), streams_(streams) {}

  void Fill(Chunk& chunk) override;

 private:
  struct Stream {
    Utterance utterance;
    int first_example = 0;  // in the chunk
    int used = 0;

    int left() const { return utterance.frames - used; }
  };

  /// Returns whether any stream has frames.
  bool RefillStreams(Chunk& chunk);

  UtteranceReader& reader_;
  int steps_;
  std::vector<Stream> streams_;
};

}  // namespace doppio
