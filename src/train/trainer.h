// The training loop: one pass of a model over a data set.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "nnet/step.h"
#include "profile/report.h"
#include "train/chunk.h"
#include "train/frame-pool.h"
#include "train/trainer-options.h"

namespace doppio {

struct IterationResult {
  std::string summary;  // of what became of the utterances
  std::string losses;   // as Kaldi's scripts parse them
  Report report;        // with the loss
  int64_t steps;

  void Log() const;
};

/// Kaldi's scripts start a trainer for each iteration, always with one seed. This mixes the model
/// in, which differs each time, so that the order of the frames and the dropout do too.
int SeedFor(int seed, const Nnet& nnet);

class Trainer {
 public:
  /// `step` runs `nnet`. Moves the transform to the device. All arguments must outlive this.
  Trainer(Device& device, Step& step, const Nnet& nnet, const Nnet& transform,
          const TrainerOptions& options, int seed);

  /// `iteration` counts from 1, and gives each pass another order of frames.
  IterationResult Train(const DataSet& data, int iteration);
  IterationResult Validate(const DataSet& data);

 private:
  /// The loss after some steps, on its way to the host.
  struct Reading {
    explicit Reading(Device& device) : sums(device), arrived(device) {}

    PinnedVector<LossSums> sums;
    Fence arrived;
    int64_t steps = 0;
  };

  void StartReading(Reading& reading, int64_t steps);
  IterationResult Run(const DataSet& data, int iteration, bool is_training);
  void Load(const Chunk& chunk, bool is_training);
  /// How many of the first batches the device may get at once.
  size_t CountAlike(std::span<const Batch> batches) const;
  void RunSteps(const BatchShape& shape, int count, bool is_training);

  Device& device_;
  const TrainerOptions& options_;
  int seed_;
  BatchingOptions batching_;
  DataLimits limits_;
  FramePool pool_;
  Step& step_;
  std::vector<Chunk> ring_;
  std::deque<Reading> readings_;  // one for each chunk that may be queued on the device
  std::map<std::pair<BatchShape, bool>, Recording> recorded_steps_;  // by shape and is_training
  std::map<std::string, int64_t> frames_in_;  // of each table of features that was read before
};

}  // namespace doppio
