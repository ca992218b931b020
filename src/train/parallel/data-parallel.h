// Data-parallel training: how this rank works with the others. Each mode is a subclass, and the
// base class is a process that trains alone.
//
// Ranks agree on pauses at synchronisation points, so all of them must make the same calls.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cumatrix/runtime/reducer.h"
#include "nnet/nnet.h"
#include "train/batching/batch-group.h"
#include "train/parallel/parallel-options.h"

namespace doppio {

/// Gives this rank its card and its share of the machine's cores, unless the options name them.
DeviceOptions PlacedAmong(Ranks& ranks, DeviceOptions options);

class DataParallel {
 public:
  /// Throws unless the ranks have the same `settings` and kind of device. ranks, device and nnet
  /// must outlive the result.
  static std::unique_ptr<DataParallel> Make(Ranks& ranks, const ParallelOptions& options,
                                            Device& device, const Nnet& nnet,
                                            const std::function<std::string()>& settings);

  explicit DataParallel(Ranks& ranks) : ranks_(ranks) {}
  virtual ~DataParallel() = default;

  Ranks& ranks() const { return ranks_; }

  /// Whether each rank reads other utterances. Their passes then differ in length.
  virtual bool has_own_data() const { return false; }
  DataShare data_share() const {
    return has_own_data() ? DataShare{ranks_.rank(), ranks_.size()} : DataShare{};
  }
  /// This rank's part of each batch.
  virtual std::unique_ptr<BatchSource> Divide(std::unique_ptr<BatchSource> whole) { return whole; }
  /// To the ranks that have the other parts, or null.
  virtual Reducer* batch_reducer() { return nullptr; }

  /// If so, there is a synchronisation point after every launch of steps, and while it waits for
  /// data.
  virtual bool can_pause_anywhere() const { return true; }
  /// Otherwise there is one after so many steps, and perhaps one before each group.
  virtual int StepsBetweenSyncs(bool /*is_training*/) { return 0; }
  virtual bool syncs_for_each_group() const { return false; }
  /// Comes after that. Null is the end of the data.
  virtual void CheckGroup(const BatchGroup* /*group*/) {}

  /// Around a pass of training, and at its synchronisation points. The model must be on the device.
  virtual void BeginTraining() {}
  virtual void JoinModels() {}
  virtual void EndTraining() {}
  virtual void Exchange(const StateExchange& /*state*/) {}

  /// Over all ranks. The time goes into the row for waiting.
  virtual void Sum(std::span<double> /*values*/) {}
  std::vector<LossSums> SumTotals(std::vector<LossSums> totals);

  /// For each flag, whether it holds on any rank.
  template <size_t kCount>
  std::array<bool, kCount> Any(std::array<bool, kCount> flags) {
    std::array<double, kCount> votes;
    std::ranges::copy(flags, votes.begin());
    Sum(votes);
    std::ranges::transform(votes, flags.begin(), [](double count) { return count > 0; });
    return flags;
  }

  /// What all ranks have read, once the reader has ended. Throws if too much was skipped.
  virtual UtteranceTally TallyOf(const UtteranceReader& reader) { return reader.tally(); }
  /// Adds the other ranks' frames, if they are others, and a note on the slowest rank.
  void Complete(Report& report);

 private:
  Ranks& ranks_;
};

}  // namespace doppio
