// This rank's part in training with others.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "nnet/nnet.h"
#include "train/parallel/block-averager.h"
#include "train/parallel/parallel-options.h"
#include "train/batching/batch-group.h"

namespace doppio {

/// Gives this rank its card and its share of the machine's cores, unless the options name them.
DeviceOptions PlacedAmong(Ranks& ranks, DeviceOptions options);

/// Without a launcher it is a team of one, whose calls do nothing. Otherwise all ranks must make
/// the same calls.
class Team {
 public:
  /// Throws unless the ranks have the same `settings` and kind of device. The first, third and
  /// fourth must outlive this.
  Team(Ranks& ranks, const ParallelOptions& options, Device& device, const Nnet& nnet,
       const std::function<std::string()>& settings);

  Ranks& ranks() const { return ranks_; }
  bool is_alone() const { return reducer_ == nullptr; }
  /// Synchronous: all ranks read all data, and each takes a part of every batch.
  bool shares_batches() const { return !is_alone() && !shares_data(); }
  /// In blocks: each rank reads its share of the data.
  bool shares_data() const { return !is_alone() && options_.has_blocks(); }
  DataShare data_share() const;
  /// The most between two meetings, at which the ranks agree on pauses and end a block.
  int meeting_steps() const;

  /// Each is null unless the ranks work in that way. The model must be on the device by now.
  Reducer* gradient_reducer() const { return shares_batches() ? reducer_.get() : nullptr; }
  BlockAverager* averager();

  /// Over all ranks. The time goes into the row for waiting.
  void Sum(std::span<double> values);
  std::vector<LossSums> Sum(std::vector<LossSums> totals);

  /// For each, whether it holds on any rank.
  template <size_t kCount>
  std::array<bool, kCount> Any(std::array<bool, kCount> flags) {
    std::array<double, kCount> votes;
    std::ranges::copy(flags, votes.begin());
    Sum(votes);
    std::ranges::transform(votes, flags.begin(), [](double count) { return count > 0; });
    return flags;
  }

  /// Shares of tables in different orders would overlap, and leave utterances out.
  void RequireSameOrder(uint64_t checksum);
  /// Synchronous ranks would hang if their batches differed. Null is the end of the data.
  void RequireSame(const BatchGroup* group);
  /// Adds the other ranks' frames, if they are others, and a note on the slowest rank.
  void Complete(Report& report);

 private:
  Ranks& ranks_;
  ParallelOptions options_;
  Device& device_;
  const Nnet& nnet_;
  std::unique_ptr<Reducer> reducer_;
  std::unique_ptr<BlockAverager> averager_;
};

}  // namespace doppio
