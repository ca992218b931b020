#include "cumatrix/recorded-step.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace doppio {
namespace {

// The share of the time that events may take, which sets how often a replay is timed.
constexpr double kTimingBudget = 0.004;

}  // namespace

RecordedStep::RecordedStep(Backend& backend, OpTimer& timer, std::function<void()> body)
    : timer_(timer), body_(std::move(body)), timed_replay_done_(backend.NewEvent()) {}

void RecordedStep::Replay() {
  if (ShouldTimeThisReplay()) {
    if (!timed_graph_) timed_graph_ = timer_.Capture(body_, &ops_);
    timed_graph_->Launch();
    timed_replay_done_->Record(kMainStream);
    has_unread_replay_ = true;
    last_timed_replay_ = replays_;
  } else {
    if (!plain_graph_) plain_graph_ = timer_.Capture(body_, nullptr);
    plain_graph_->Launch();
  }
  ++replays_;
}

bool RecordedStep::ShouldTimeThisReplay() {
  if (timer_.mode() == ProfileMode::kOff) return false;
  if (replays_ == 0) return true;
  if (timer_.mode() == ProfileMode::kFull) {
    timed_replay_done_->Wait();
  } else if (replays_ < last_timed_replay_ + period_ || !timed_replay_done_->Reached()) {
    return false;  // another launch would overwrite events that we have not read
  }
  ReadTimedReplay();
  return true;
}

void RecordedStep::ReadTimedReplay() {
  if (!std::exchange(has_unread_replay_, false) || ops_.empty()) return;
  if (sample_is_cold_) sample_ = {};
  sample_is_cold_ = last_timed_replay_ == 0 && timer_.mode() == ProfileMode::kSampled;

  std::vector<Interval> intervals;
  double busy_seconds = 0;
  sample_.op_seconds.resize(ops_.size());
  for (size_t i = 0; i < ops_.size(); ++i) {
    const Interval& op = intervals.emplace_back(timer_.Read(ops_[i], *ops_.front().begin));
    sample_.op_seconds[i] += op.end - op.begin;
    busy_seconds += op.end - op.begin;
  }
  const double overlap_seconds = OverlapSeconds(std::move(intervals));
  sample_.overlap_seconds += overlap_seconds;
  ++sample_.count;

  const double timing_seconds = ops_.size() * timer_.event_seconds();
  const double step_seconds = std::max(busy_seconds - overlap_seconds, 1e-6);
  period_ = static_cast<int64_t>(std::ceil(timing_seconds / (kTimingBudget * step_seconds)));
}

void RecordedStep::Settle() {
  ReadTimedReplay();
  const Sample sample = std::exchange(sample_, {});
  const int64_t replays = std::exchange(replays_, 0);
  if (sample.count == 0) return;

  Ledger& ledger = timer_.ledger();
  const double scale = static_cast<double>(replays) / sample.count;
  double side_seconds = 0;
  for (size_t i = 0; i < ops_.size(); ++i) {
    ledger.AddCalls(ops_[i].row, ops_[i].cost, replays);
    ledger.AddSeconds(ops_[i].row, scale * sample.op_seconds[i]);
    if (ops_[i].stream != kMainStream) side_seconds += sample.op_seconds[i];
  }
  ledger.AddOverlap(scale * sample.overlap_seconds, scale * side_seconds);
  ledger.AddReplays(replays, sample.count);
}

}  // namespace doppio
