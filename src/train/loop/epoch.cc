#include "train/loop/epoch.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <csignal>
#include <utility>

#include "base/integers.h"
#include "base/stop-signal.h"
#include "ranks/watchdog.h"

namespace doppio {
namespace {

constexpr std::chrono::milliseconds kSignalPeriod{50};

int64_t FramesOf(std::span<const Batch> batches) {
  int64_t frames = 0;
  for (const Batch& batch : batches) frames += batch.frames;
  return frames;
}

std::string HeadingOf(std::string title, const DataParallel& parallel) {
  title.front() = static_cast<char>(std::toupper(title.front()));
  return title + (parallel.has_own_data() ? ", rank 0" : "");
}

}  // namespace

Epoch::Epoch(const Parts& parts, Options options, PassPosition& position)
    : parts_(parts),
      options_(std::move(options)),
      position_(position),
      meter_(HeadingOf(options_.title, parts.parallel), options_.frames),
      losses_(position.losses, options_.stretch_frames, options_.objective, options_.is_training),
      steps_to_skip_(position.steps),
      steps_at_sync_(position.steps) {
  parts_.monitor.Reset(position_.totals);
  if (is_training()) parts_.parallel.BeginTraining();
  parts_.device.TakeProfile();  // what came before is no part of this pass
}

bool Epoch::Advance() {
  while (true) {
    NoteProgress();
    switch (stage_) {
      case Stage::kTaking:
        TakeGroup();
        // A rank that a signal has left without data goes to a point at once, and stops there.
        if (parts_.parallel.syncs_for_each_group() || (group_ == nullptr && StopSignal() != 0))
          return true;
        break;
      case Stage::kLoading:
        LoadGroup();
        break;
      case Stage::kRunning:
        if (RunSteps()) return true;
        break;
      case Stage::kEnding:
        return any_rank_has_run_;
    }
  }
}

// A signal often ends the input's pipe too, which may then look as if it had failed or was whole.
void Epoch::TakeGroup() {
  const auto stops_now = [&] { return StopSignal() != 0 && parts_.parallel.can_pause_anywhere(); };
  stage_ = Stage::kLoading;
  group_ = nullptr;
  if (!parts_.groups.IsReady()) {
    parts_.device.WaitForData([&] {
      while (!parts_.groups.IsReady(kSignalPeriod) && !stops_now()) continue;
    });
  }
  try {
    if (!stops_now()) group_ = parts_.groups.Take();
  } catch (const Error& error) {
    if (StopSignal() == 0) throw InputFailure(error.what());
  }
}

// A long group is run in intervals, each after a reading of the loss, so that divergence is soon
// seen. The intervals follow from the group alone: a run that resumes takes the same readings.
void Epoch::LoadGroup() {
  parts_.parallel.CheckGroup(group_);
  if (group_ == nullptr) {
    Require(steps_to_skip_ == 0,
            "the checkpoint was made from other data: it stands at step {}, but these end after {}",
            position_.steps, position_.steps - steps_to_skip_);
    // A rank whose share has ended still comes to the others' synchronisation points.
    any_rank_has_run_ = parts_.parallel.has_own_data();
    stage_ = Stage::kEnding;
    return;
  }
  const std::span<const Batch> batches = group_->batches;
  next_batch_ = interval_end_ = steps_to_skip_ > 0 ? SkipResumed() : 0;
  if (next_batch_ == batches.size()) {
    parts_.groups.Release();
    stage_ = Stage::kTaking;
    return;
  }
  interval_ = CeilDiv(std::ssize(batches), std::max<int64_t>(1, FramesOf(batches) / kGroupFrames));
  meter_.Expect(position_.frames + FramesOf(batches.subspan(next_batch_)), group_->progress);
  parts_.runner.Load(*group_, next_batch_, is_training());
  copies_.emplace_back(parts_.device).Set();
  position_.data = group_->data;
  stage_ = Stage::kRunning;
}

size_t Epoch::SkipResumed() {
  const int64_t count = std::min(steps_to_skip_, std::ssize(group_->batches));
  steps_to_skip_ -= count;
  if (steps_to_skip_ == 0) {
    if (options_.requires_same_data) group_->data.RequireSameAs(position_.data);
    parts_.device.TakeProfile();
    meter_.StartFrom(position_.frames);
  }
  return count;
}

bool Epoch::RunSteps() {
  const std::span<const Batch> batches = group_->batches;
  if (next_batch_ == interval_end_) {
    if (parts_.monitor.is_full()) FinishReading();
    if (next_batch_ == batches.size()) {
      ReleaseGroup();
      return false;
    }
    if (next_batch_ % interval_ == 0) parts_.monitor.Start(position_.steps);
    interval_end_ = std::min((next_batch_ / interval_ + 1) * interval_, batches.size());
  }
  DataParallel& parallel = parts_.parallel;
  const int64_t sync = parallel.can_pause_anywhere()
                           ? INT64_MAX
                           : steps_at_sync_ + parallel.StepsBetweenSyncs(is_training());
  const int64_t most = std::min<int64_t>(interval_end_ - next_batch_, sync - position_.steps);
  const std::span<const Batch> ran =
      parts_.runner.RunSome(batches.subspan(next_batch_, most), is_training());
  next_batch_ += ran.size();
  for (const Batch& batch : ran) rows_ += batch.shape.share.WholeCount(batch.shape.rows);
  frames_ += FramesOf(ran);
  position_.frames += FramesOf(ran);
  position_.steps += std::ssize(ran);
  meter_.Update(position_.frames, losses_.average());
  return parallel.can_pause_anywhere() || position_.steps == sync;
}

void Epoch::ReleaseGroup() {
  stage_ = Stage::kTaking;
  if (std::ssize(copies_) < parts_.monitor.capacity()) return;
  copies_.front().Wait();
  copies_.pop_front();
  parts_.groups.Release();
}

PendingActions Epoch::Synchronise(const PendingActions& own) {
  DataParallel& parallel = parts_.parallel;
  if (parallel.has_own_data()) CatchUp();
  NoteProgress();
  const bool has_run = std::exchange(steps_at_sync_, position_.steps) < position_.steps;
  const auto [any_has_run, checkpoint, copy, stops] =
      parallel.Any(std::array{has_run, own.checkpoint, own.copy, own.signal != 0});
  any_rank_has_run_ = any_has_run;
  if (parallel.has_own_data() && any_has_run) {
    JudgeLoss(position_.steps);
    if (is_training()) parallel.JoinModels();
  }
  const int others_signal = stops ? SIGTERM : 0;
  const PendingActions actions{checkpoint, copy, own.signal != 0 ? own.signal : others_signal};
  if (actions.any()) CatchUp();
  return actions;
}

// The last reading comes when the clock says, so no decision may rest on it.
void Epoch::CatchUp() {
  while (!parts_.monitor.is_empty()) FinishReading();
  position_.totals = parts_.monitor.ReadNow();
}

Report Epoch::Finish() {
  if (is_training()) parts_.parallel.EndTraining();
  parts_.monitor.Start(position_.steps);
  Report report = parts_.device.TakeReport(options_.title);
  while (!parts_.monitor.is_empty()) FinishReading();
  report.frames = frames_;
  if (rows_ > 0) report.padding = 1 - static_cast<double>(frames_) / rows_;
  report.loss = losses_.average();
  return report;
}

// Ranks with their own data take their readings at different times, and so judge the loss only at
// synchronisation points.
void Epoch::FinishReading() {
  LossMonitor::Reading reading = parts_.monitor.Finish();
  position_.totals = std::move(reading.totals);
  if (!parts_.parallel.has_own_data()) JudgeLoss(reading.steps);
}

void Epoch::JudgeLoss(int64_t steps) {
  const LossSums sums = options_.objective.Combine(parts_.parallel.SumTotals(position_.totals));
  if (losses_.Add(sums, steps) && is_training()) steady_steps_ = steps;
}

}  // namespace doppio
