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
#include "train/team.h"

namespace doppio {

/// What a pause is wanted for.
struct Errands {
  bool checkpoint = false;
  bool copy = false;  // of the last good model
  int signal = 0;     // to stop with, after a checkpoint

  bool any() const { return checkpoint || copy || signal != 0; }
};

/// What looks after a run between its steps.
class Supervisor {
 public:
  virtual ~Supervisor() = default;

  /// Cheap enough to ask after every batch.
  virtual Errands WhatIsDue() const = 0;
  /// The device is idle, and the Place is up to date. Throws Stopped for a signal.
  virtual void Pause(const Errands& errands) = 0;
  /// Like Pause(), before the run ends because its input failed.
  virtual void Rescue() = 0;
  /// The loss of training was steady for so many steps of this pass.
  virtual void NoteSteadyLoss(int64_t steps) = 0;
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
    Team& team;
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
  const Chunk* TakeChunkInTeam();
  /// How many of the chunk's batches come before the place.
  size_t PassOver(const Chunk& chunk);
  void RunChunk(const Chunk& chunk, size_t first);
  void RunLeg(std::span<const Batch> batches);
  Errands WhatIsDue() const;
  void PauseFor(const Errands& errands);
  /// Returns whether any rank has run a step since the last meeting.
  bool Meet();
  void FinishReading();
  void JudgeLoss(int64_t steps);
  void CatchUp();

  Parts parts_;
  Options options_;
  Place& place_;
  LossLog losses_;
  int64_t steps_to_skip_;
  int64_t steps_at_meeting_;
  BlockAverager* averager_;   // only in training, and in blocks
  int64_t frames_ = 0;        // in this run
  int64_t rows_ = 0;          // the same, with padding
  std::deque<Fence> copies_;  // one after the copies of each chunk that the device may still read
};

}  // namespace doppio
