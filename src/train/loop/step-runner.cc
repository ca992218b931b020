#include "train/loop/step-runner.h"

#include <algorithm>

namespace doppio {
namespace {

// Graphs take memory, and whole utterances come in many shapes.
constexpr size_t kMostRecordings = 512;

}  // namespace

void StepRunner::Load(const BatchGroup& group, size_t first, bool is_training) {
  BatchShape largest;
  for (const Batch& batch : group.batches) {
    largest.rows = std::max(largest.rows, batch.shape.rows);
    largest.streams = std::max(largest.streams, batch.shape.streams);
  }
  const bool step_moved =
      step_.Reserve({largest.rows, std::max(largest.streams, 1), group.most_labels});
  const bool pool_moved = pool_.Load(group, is_training);
  if (step_moved || pool_moved || recordings_.size() > kMostRecordings) recordings_.clear();
  if (first > 0) pool_.Skip(std::span(group.batches).first(first));
}

std::span<const Batch> StepRunner::RunSome(std::span<const Batch> batches, bool is_training) {
  batches = batches.first(CountAlike(batches));
  const BatchShape shape = batches.front().shape;
  Recording& replay = recordings_[{shape, is_training}];
  if (!replay) replay = Record(shape, is_training);
  replay(static_cast<int>(batches.size()));
  if (is_training) {
    for (const Batch& batch : batches) step_.AfterBatch(batch.frames);
  }
  return batches;
}

Recording StepRunner::Record(const BatchShape& shape, bool is_training) {
  const auto run = [this, shape, is_training] {
    const auto [targets, sequences] = pool_.Gather(
        shape, step_.input_window(), step_.Input(shape.rows, std::max(shape.streams, 1)));
    step_.Run(targets, {.sequences = sequences, .is_training = is_training});
  };
  const bool reduces = reducer_ != nullptr && is_training;
  if (!reduces || reducer_->can_be_recorded()) return device_.Record(run, /*in_lockstep=*/reduces);
  return Recording([run](int times) {
    for (int i = 0; i < times; ++i) run();
  });
}

size_t StepRunner::CountAlike(std::span<const Batch> batches) const {
  if (!device_.is_gpu() || step_.works_between_batches()) return 1;
  const auto differs = [&](const Batch& batch) { return batch.shape != batches.front().shape; };
  return std::ranges::find_if(batches, differs) - batches.begin();
}

}  // namespace doppio
