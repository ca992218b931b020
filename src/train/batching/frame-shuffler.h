// Batches of frames drawn from many utterances, for feed-forward networks.
#pragma once

#include <cstdint>
#include <deque>
#include <random>

#include "cumatrix/ops/randomize.h"
#include "train/batching/batch-group.h"

namespace doppio {

struct ShuffleOptions {
  int minibatch_size = 256;
  int randomizer_size = 32768;
  bool randomize = true;
};

/// Shuffles within groups of about --randomizer-size frames. Frames of weight 0 are left out.
/// Every other frame is used once: only the very last batch may be short.
class FrameShuffler final : public BatchSource {
 public:
  FrameShuffler(UtteranceSource& reader, const ShuffleOptions& options, uint64_t seed);

  void Fill(BatchGroup& group) override;

 private:
  /// An utterance that may have frames for the next group too.
  struct RecentUtterance {
    Utterance utterance;
    size_t first_example;  // in the group
    size_t used = 0;       // its examples that earlier groups took
  };

  void Add(BatchGroup& group, RecentUtterance recent);
  void HoldBack(PinnedVector<Example>& examples, size_t kept);

  UtteranceSource& reader_;
  ShuffleOptions options_;
  std::mt19937_64 random_;
  std::deque<RecentUtterance> recent_;
};

}  // namespace doppio
