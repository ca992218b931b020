// Runs the batches of a group as recorded steps.
#pragma once

#include <map>
#include <span>
#include <utility>

#include "cumatrix/runtime/reducer.h"
#include "train/batching/batch-group.h"
#include "train/batching/frame-pool.h"
#include "train/loop/step.h"

namespace doppio {

class StepRunner {
 public:
  /// The arguments must outlive this object. `reducer` is the step's, if it has one.
  StepRunner(Device& device, Step& step, FramePool& pool, const Reducer* reducer)
      : device_(device), step_(step), pool_(pool), reducer_(reducer) {}

  /// Starts the group's copies (see FramePool), and makes batch `first` the next.
  void Load(const BatchGroup& group, size_t first, bool is_training);

  /// `batches` start with the next one. Runs as many as the device may get at once, and returns
  /// those.
  std::span<const Batch> RunSome(std::span<const Batch> batches, bool is_training);

  void ForgetRecordings() { recordings_.clear(); }

 private:
  Recording Record(const BatchShape& shape, bool is_training);
  size_t CountAlike(std::span<const Batch> batches) const;

  Device& device_;
  Step& step_;
  FramePool& pool_;
  const Reducer* reducer_;
  std::map<std::pair<BatchShape, bool>, Recording> recordings_;  // by shape and is_training
};

}  // namespace doppio
