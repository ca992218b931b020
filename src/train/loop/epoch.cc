#include "train/loop/epoch.h"

#include <algorithm>
#include <array>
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

}  // namespace

Epoch::Epoch(const Parts& parts, const Options& options, Progress& place)
    : parts_(parts),
      options_(options),
      place_(place),
      losses_(place.losses, options.stretch_frames, options.objective, options.is_training),
      steps_to_skip_(place.steps),
      steps_at_meeting_(place.steps),
      averager_(options.is_training ? parts.team.averager() : nullptr) {}

Report Epoch::Run(const std::string& title) {
  parts_.monitor.Reset(place_.totals);
  if (averager_ != nullptr) averager_->Begin();
  parts_.device.TakeProfile();  // what came before is no part of this pass
  while (const BatchGroup* group = parts_.team.is_alone() ? TakeParcel() : TakeParcelInTeam()) {
    NoteProgress();
    const size_t first = steps_to_skip_ > 0 ? PassOver(*group) : 0;
    if (first == group->batches.size()) {
      parts_.groups.Release();
    } else {
      RunParcel(*group, first);
    }
  }
  Require(steps_to_skip_ == 0,
          "the checkpoint was made from other data: it stands at step {}, but these end after {}",
          place_.steps, place_.steps - steps_to_skip_);
  // A rank whose share has ended still comes to the others' meetings.
  while (parts_.team.shares_data() && Meet()) continue;
  if (averager_ != nullptr) averager_->End();

  parts_.monitor.Start(place_.steps);
  Report report = parts_.device.TakeReport(title);
  while (!parts_.monitor.is_empty()) FinishReading();
  report.frames = frames_;
  if (rows_ > 0) report.padding = 1 - static_cast<double>(frames_) / rows_;
  report.loss = losses_.average();
  return report;
}

// A signal often ends the input's pipe too, which may then look as if it had failed or was whole.
const BatchGroup* Epoch::TakeParcel() {
  GroupPrefetcher& groups = parts_.groups;
  if (!groups.IsReady()) {
    parts_.device.WaitForData([&] {
      while (!groups.IsReady(kSignalPeriod) && StopSignal() == 0) continue;
    });
  }
  PauseFor({.signal = StopSignal()});
  try {
    return groups.Take();
  } catch (const Error&) {
    CatchUp();
    parts_.supervisor.Rescue();
    throw;
  }
}

// Ranks can only pause together, at a meeting. One that a signal has left without data goes there
// at once, and does not come back.
const BatchGroup* Epoch::TakeParcelInTeam() {
  const BatchGroup* group = nullptr;
  parts_.device.WaitForData([&] {
    try {
      group = parts_.groups.Take();
    } catch (const Error&) {
      if (StopSignal() == 0) throw;
    }
  });
  if (parts_.team.shares_batches() || (group == nullptr && StopSignal() != 0)) Meet();
  parts_.team.RequireSame(group);
  return group;
}

size_t Epoch::PassOver(const BatchGroup& group) {
  const int64_t count = std::min(steps_to_skip_, std::ssize(group.batches));
  steps_to_skip_ -= count;
  if (steps_to_skip_ == 0) {
    if (options_.requires_same_data) group.data.RequireSameAs(place_.data);
    parts_.device.TakeProfile();
    parts_.meter.StartFrom(place_.frames);
  }
  return count;
}

// A long group is run in legs, each after a reading of the loss, so that divergence is soon seen.
// The legs follow from the group alone: a run that resumes takes the same readings.
void Epoch::RunParcel(const BatchGroup& group, size_t first) {
  const std::span<const Batch> batches = group.batches;
  const int64_t legs = std::max<int64_t>(1, FramesOf(batches) / kGroupFrames);
  const size_t leg = CeilDiv(std::ssize(batches), legs);
  parts_.meter.Expect(place_.frames + FramesOf(batches.subspan(first)), group.progress);
  parts_.runner.Load(group, first, options_.is_training);
  copies_.emplace_back(parts_.device).Set();
  place_.data = group.data;
  while (first < batches.size()) {
    if (first % leg == 0) parts_.monitor.Start(place_.steps);
    const size_t count = std::min(leg - first % leg, batches.size() - first);
    RunLeg(batches.subspan(first, count));
    first += count;
    if (parts_.monitor.is_full()) FinishReading();
  }
  if (std::ssize(copies_) < parts_.monitor.capacity()) return;
  copies_.front().Wait();
  copies_.pop_front();
  parts_.groups.Release();
}

void Epoch::RunLeg(std::span<const Batch> batches) {
  const Team& team = parts_.team;
  while (!batches.empty()) {
    const int block = averager_ != nullptr ? averager_->block_steps() : team.meeting_steps();
    const int64_t meeting = team.is_alone() ? INT64_MAX : steps_at_meeting_ + block;
    const std::span<const Batch> ran = parts_.runner.RunSome(
        batches.first(std::min(std::ssize(batches), meeting - place_.steps)), options_.is_training);
    batches = batches.subspan(ran.size());
    for (const Batch& batch : ran) rows_ += batch.shape.share.WholeCount(batch.shape.rows);
    frames_ += FramesOf(ran);
    place_.frames += FramesOf(ran);
    place_.steps += std::ssize(ran);
    NoteProgress();
    parts_.meter.Update(place_.frames, losses_.average());
    if (team.is_alone()) PauseFor(WhatIsDue());
    if (place_.steps == meeting) Meet();
  }
}

// A validation starts anew when a run resumes, so it only pauses to stop.
Errands Epoch::WhatIsDue() const {
  Errands errands = options_.is_training ? parts_.supervisor.WhatIsDue() : Errands();
  errands.signal = StopSignal();
  return errands;
}

void Epoch::PauseFor(const Errands& errands) {
  if (!errands.any()) return;
  CatchUp();
  parts_.supervisor.Pause(errands);
}

bool Epoch::Meet() {
  Team& team = parts_.team;
  if (team.shares_data()) CatchUp();
  const Errands own = WhatIsDue();
  NoteProgress();
  const bool has_run = std::exchange(steps_at_meeting_, place_.steps) < place_.steps;
  const auto [any_has_run, checkpoint, copy, stops] =
      team.Any(std::array{has_run, own.checkpoint, own.copy, own.signal != 0});
  if (team.shares_data() && any_has_run) {
    JudgeLoss(place_.steps);
    if (averager_ != nullptr) averager_->Merge();
  }
  const int others_signal = stops ? SIGTERM : 0;
  PauseFor({checkpoint, copy, own.signal != 0 ? own.signal : others_signal});
  return any_has_run;
}

// Ranks with shares of the data take their readings at different times, and judge at meetings.
void Epoch::FinishReading() {
  LossMonitor::Reading reading = parts_.monitor.Finish();
  place_.totals = std::move(reading.totals);
  if (!parts_.team.shares_data()) JudgeLoss(reading.steps);
}

void Epoch::JudgeLoss(int64_t steps) {
  const bool is_steady =
      losses_.Add(options_.objective.Combine(parts_.team.Sum(place_.totals)), steps);
  if (options_.is_training && is_steady) parts_.supervisor.NoteSteadyLoss(steps);
}

// The last reading comes when the clock says, so no decision may rest on it.
void Epoch::CatchUp() {
  while (!parts_.monitor.is_empty()) FinishReading();
  place_.totals = parts_.monitor.ReadNow();
}

}  // namespace doppio
