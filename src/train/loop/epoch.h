// The training loop: one pass of a model over a data set.
#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "train/loop/loss-monitor.h"
#include "train/batching/group-prefetcher.h"
#include "train/loop/progress.h"
#include "train/loop/progress-meter.h"
#include "train/loop/step-runner.h"
#include "train/loop/supervisor.h"
#include "train/parallel/data-parallel.h"

namespace doppio {

class Epoch {
 public:
  struct Parts {
    Device& device;
    StepRunner& runner;
    LossMonitor& monitor;
    GroupPrefetcher& groups;
    ProgressMeter& meter;
    Supervisor& supervisor;
    Team& team;
  };

  struct Options {
    const Objective& objective;
    bool is_training;
    int stretch_frames;       // see LossLog
    bool requires_same_data;  // that come before the place where it resumes
  };

  /// Goes on from `place`, and keeps that up to date.
  Epoch(const Parts& parts, const Options& options, Progress& place);

  /// Returns the report of the steps that it has run itself. Throws Divergence.
  Report Run(const std::string& title);

 private:
  const BatchGroup* TakeParcel();
  const BatchGroup* TakeParcelInTeam();
  /// How many of the group's batches come before the place.
  size_t PassOver(const BatchGroup& group);
  void RunParcel(const BatchGroup& group, size_t first);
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
  Progress& place_;
  LossLog losses_;
  int64_t steps_to_skip_;
  int64_t steps_at_meeting_;
  BlockAverager* averager_;   // only in training, and in blocks
  int64_t frames_ = 0;        // in this run
  int64_t rows_ = 0;          // the same, with padding
  std::deque<Fence> copies_;  // one after the copies of each group that the device may still read
};

}  // namespace doppio
