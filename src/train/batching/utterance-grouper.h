// Batches of whole utterances of about one length, so that little is padding.
#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <ranges>
#include <set>
#include <utility>

#include "train/batching/batch-group.h"

namespace doppio {

struct GroupingOptions {
  int streams;
  int max_frames;  // in a batch, with padding
  bool randomize;
  bool rounds_steps;  // up, by at most a sixteenth, so that few shapes of batch occur
};

/// Each batch forms around one utterance, the oldest or a random one, from those nearest to it in
/// length. The grouper reads on until that batch has hardly any padding, but at most 32 batches
/// ahead.
class UtteranceGrouper final : public BatchSource {
 public:
  UtteranceGrouper(UtteranceSource& reader, const GroupingOptions& options, uint64_t seed)
      : reader_(reader), options_(options), random_(seed) {}

  void Fill(BatchGroup& group) override;

 private:
  /// Utterances by length and then by their turn: a count, or a random number.
  using Pool = std::map<std::pair<int, uint64_t>, Utterance>;

  using Selection = std::ranges::subrange<Pool::iterator>;

  /// Returns false if there is no more data, or no more room.
  bool ReadMore();
  /// The utterances that would make the next batch. The pool must not be empty.
  Selection Gather();
  bool IsGoodEnough(Selection selection) const;
  int StepsFor(int longest);
  void AddBatch(Selection selection, BatchGroup& group);

  UtteranceSource& reader_;
  GroupingOptions options_;
  std::mt19937_64 random_;
  Pool pool_;
  std::map<uint64_t, Pool::iterator> turns_;
  std::set<int> exact_lengths_;
  int64_t pool_frames_ = 0;
  uint64_t count_ = 0;
};

}  // namespace doppio
