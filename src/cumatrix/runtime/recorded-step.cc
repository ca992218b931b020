#include "cumatrix/runtime/recorded-step.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace doppio {
namespace {

// The share of the time that timing may take, which sets how often a replay is timed.
constexpr double kTimingBudget = 0.004;
// Launching several replays as one graph saves a microsecond or two on each, and costs a capture.
constexpr int kBunch = 8;
constexpr int kReplaysBeforeBunches = 512;
// A capture costs as much as the stamps of dozens of replays, and some shapes of batch are rare.
constexpr int kReplaysBeforePlainGraph = 64;
constexpr int64_t kLockstepPeriod = 512;
// A coarse clock may measure a stamp as nothing.
constexpr double kLeastStampSeconds = 1e-6;

}  // namespace

RecordedStep::RecordedStep(Backend& backend, OpTimer& timer, bool in_lockstep,
                           std::function<void()> body)
    : timer_(timer),
      cost_(backend.timer_cost()),
      in_lockstep_(in_lockstep),
      body_(std::move(body)),
      timed_replay_done_(backend.NewEvent()) {}

void RecordedStep::Replay(int times) {
  while (times > 0) {
    const int done = Launch(times);
    times -= done;
    if (timer_.mode() != ProfileMode::kOff) replays_ += done;
    age_ += done;
  }
}

int RecordedStep::Launch(int most) {
  const bool is_young = timer_.mode() != ProfileMode::kOff && age_ < kReplaysBeforePlainGraph;
  if (ShouldTimeThisReplay() || is_young) {
    if (!timed_graph_) timed_graph_ = timer_.Capture(body_, &trace_);
    timed_graph_->Launch();
    trace_.stopwatch->Fetch();
    timed_replay_done_->Record(kMainStream);
    has_unread_replay_ = true;
    last_timed_replay_ = replays_;
    return 1;
  }
  const int count = most >= kBunch && age_ >= kReplaysBeforeBunches ? kBunch : 1;
  std::unique_ptr<CapturedGraph>& graph = count == 1 ? plain_graph_ : bunch_graph_;
  const auto repeated = [&] {
    for (int i = 0; i < count; ++i) body_();
  };
  if (!graph) graph = timer_.Capture(repeated, nullptr);
  graph->Launch();
  return count;
}

bool RecordedStep::ShouldTimeThisReplay() {
  if (timer_.mode() == ProfileMode::kOff) return false;
  if (replays_ == 0) return true;
  if (timer_.mode() == ProfileMode::kFull) {
    timed_replay_done_->Wait();
  } else if (in_lockstep_) {
    if (replays_ < last_timed_replay_ + std::min(2 * age_, kLockstepPeriod)) return false;
    timed_replay_done_->Wait();
  } else if (replays_ < last_timed_replay_ + period_ || !timed_replay_done_->Reached()) {
    return false;  // another launch would overwrite stamps that we have not read
  }
  ReadTimedReplay();
  return true;
}

void RecordedStep::ReadTimedReplay() {
  if (!std::exchange(has_unread_replay_, false)) return;
  if (sample_is_cold_) sample_ = {};
  sample_is_cold_ = last_timed_replay_ == 0 && timer_.mode() == ProfileMode::kSampled;

  StreamModel streams(kStreamCount);
  sample_.seconds.resize(trace_.items.size());
  int ops = 0;
  for (size_t i = 0; i < trace_.items.size(); ++i) {
    if (const auto* op = std::get_if<TimedOp>(&trace_.items[i])) {
      const std::optional<Interval> ran = trace_.stopwatch->Read(ops++);
      if (!ran) continue;
      const Interval own = streams.Run(op->stream, *ran);
      sample_.seconds[i] += own.seconds();
      timer_.AddToTimeline(*op, own);
    } else {
      const auto [signaller, waiter] = std::get<GraphTrace::Order>(trace_.items[i]);
      streams.Order(signaller, waiter);
    }
  }
  sample_.overlap_seconds += streams.overlap_seconds();
  ++sample_.count;

  // At worst, every op is foreign and gets kernels for its stamps.
  const double timing_seconds = (ops + 1) * std::max(cost_.stamp_seconds, kLeastStampSeconds);
  const double step_seconds = std::max(streams.busy_seconds(), 1e-6);
  const auto period_for = [&](double seconds) {
    return static_cast<int64_t>(std::ceil(seconds / (kTimingBudget * step_seconds)));
  };
  // A short run needs its few samples early, so the turns are paid for only as it grows.
  period_ = std::clamp(2 * age_, period_for(timing_seconds),
                       period_for(timing_seconds + cost_.graph_switch_seconds));
}

void RecordedStep::Settle() {
  ReadTimedReplay();
  const Sample sample = std::exchange(sample_, {});
  const int64_t replays = std::exchange(replays_, 0);
  if (sample.count == 0) return;

  Ledger& ledger = timer_.ledger();
  const double scale = static_cast<double>(replays) / sample.count;
  for (size_t i = 0; i < trace_.items.size(); ++i) {
    if (const auto* op = std::get_if<TimedOp>(&trace_.items[i])) {
      ledger.AddCalls(op->row, op->cost, replays);
      ledger.AddSeconds(op->row, scale * sample.seconds[i]);
    }
  }
  ledger.AddOverlap(scale * sample.overlap_seconds);
  ledger.AddReplays(replays, sample.count);
}

}  // namespace doppio
