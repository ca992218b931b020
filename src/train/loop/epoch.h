// One pass of a model over a data set. It calls nothing above it: its owner runs it from one
// synchronisation point to the next, and does there whatever is due.
//
//   while (epoch.Advance()) {
//     const PendingActions actions = epoch.Synchronise(what this rank wants);
//     ...
//   }
//   const Report report = epoch.Finish();
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "train/batching/group-prefetcher.h"
#include "train/loop/loss-monitor.h"
#include "train/loop/pass-position.h"
#include "train/loop/progress-meter.h"
#include "train/loop/step-runner.h"
#include "train/parallel/data-parallel.h"

namespace doppio {

/// What a pause is wanted for.
struct PendingActions {
  bool checkpoint = false;
  bool copy = false;  // of the last good model
  int signal = 0;     // to stop with, after a checkpoint

  bool any() const { return checkpoint || copy || signal != 0; }
};

/// The data could not be read. The steps before that are sound, and can be saved.
class InputFailure : public Error {
 public:
  using Error::Error;
};

class Epoch {
 public:
  /// What these refer to must outlive the epoch.
  struct Parts {
    Device& device;
    StepRunner& runner;
    LossMonitor& monitor;
    GroupPrefetcher& groups;
    DataParallel& parallel;
  };

  struct Options {
    const Objective& objective;
    std::string title;
    bool is_training;
    int64_t frames;           // that it will have, or 0 if that is not known
    int stretch_frames;       // see LossLog
    bool requires_same_data;  // that come before the position where it resumes
  };

  /// Goes on from `position`, and keeps that up to date.
  Epoch(const Parts& parts, Options options, PassPosition& position);

  bool is_training() const { return options_.is_training; }

  /// Runs steps up to the next synchronisation point, and returns false if there is none left. This
  /// and the calls below throw Divergence.
  bool Advance();
  /// Must follow at each point. Returns what any rank wants; if that is anything, it has caught up.
  PendingActions Synchronise(const PendingActions& own);
  /// Waits for the device, and brings the position's sums up to date.
  void CatchUp();
  /// Returns the report of the steps that it has run itself.
  Report Finish();

  /// In training, the step of this pass up to which the loss was last seen to be steady.
  std::optional<int64_t> steady_steps() const { return steady_steps_; }

 private:
  enum class Stage { kTaking, kLoading, kRunning, kEnding };

  void TakeGroup();
  void LoadGroup();
  /// How many of the group's batches come before the position.
  size_t SkipResumed();
  /// Returns whether that has reached a synchronisation point.
  bool RunSteps();
  void ReleaseGroup();
  void FinishReading();
  void JudgeLoss(int64_t steps);

  Parts parts_;
  Options options_;
  PassPosition& position_;
  ProgressMeter meter_;
  LossLog losses_;

  Stage stage_ = Stage::kTaking;
  const BatchGroup* group_ = nullptr;
  size_t next_batch_ = 0;
  size_t interval_ = 0;  // batches between two readings of the loss
  size_t interval_end_ = 0;
  std::deque<Fence> copies_;  // one after the copies of each group that the device may still read

  int64_t steps_to_skip_;
  int64_t steps_at_sync_;
  bool any_rank_has_run_ = false;  // since the point before the last
  std::optional<int64_t> steady_steps_;
  int64_t frames_ = 0;  // in this run
  int64_t rows_ = 0;    // the same, with padding
};

}  // namespace doppio
