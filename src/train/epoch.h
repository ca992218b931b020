// The training loop: one pass of a model over a data set.
#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "train/chunk-prefetcher.h"
#include "train/loss-monitor.h"
#include "train/place.h"
#include "train/progress-meter.h"
#include "train/step-runner.h"

namespace doppio {

/// What looks after a run between its steps.
class Supervisor {
 public:
  virtual ~Supervisor() = default;

  /// Cheap enough to ask after every batch. A validation only pauses to stop.
  virtual bool WantsPause() const = 0;
  /// The device is idle, and the Place is up to date. May throw Stopped.
  virtual void Pause() = 0;
  /// Like Pause(), before the run ends because its input failed.
  virtual void Rescue() = 0;
  /// The loss of training was sound for so many steps of this pass.
  virtual void NoteSoundLoss(int64_t steps) = 0;
};

class Epoch {
 public:
  struct Parts {
    Device& device;
    StepRunner& runner;
    LossMonitor& monitor;
    ChunkPrefetcher& chunks;
    ProgressMeter& meter;
    Supervisor& supervisor;
  };

  struct Options {
    const Objective& objective;
    bool is_training;
    int stretch_frames;  // see LossLog
    bool checks_data;    // that come before the place where it resumes
  };

  /// Goes on from `place`, and keeps that up to date.
  Epoch(const Parts& parts, const Options& options, Place& place);

  /// Returns the report of the steps that it has run itself. Throws Divergence.
  Report Run(const std::string& title);

 private:
  const Chunk* TakeChunk();
  /// How many of the chunk's batches come before the place.
  size_t PassOver(const Chunk& chunk);
  void RunChunk(const Chunk& chunk, size_t first);
  void RunLeg(std::span<const Batch> batches);
  void FinishReading();
  void CatchUp();

  Parts parts_;
  Options options_;
  Place& place_;
  LossLog losses_;
  int64_t steps_to_skip_;
  int64_t frames_ = 0;        // in this run
  int64_t rows_ = 0;          // the same, with padding
  std::deque<int64_t> held_;  // for each chunk on the device, the reading that follows its copies
};

}  // namespace doppio
