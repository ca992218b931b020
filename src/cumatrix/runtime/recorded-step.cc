#include "cumatrix/runtime/recorded-step.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "profile/stream-model.h"

namespace doppio {
namespace {

// The share of the time that timing may take, which sets the pause between two bursts.
constexpr double kTimingBudget = 0.004;
constexpr double kShortestBurst = 8;
constexpr double kLongestBurst = 16;
// The host waits rather than get further ahead, since each replay's stamps take pinned memory.
constexpr size_t kMostUnread = 48;
// Launching several replays as one graph saves a microsecond or two on each, and costs a capture.
constexpr int kBunch = 8;
constexpr int kReplaysBeforeBunches = 512;
// A capture costs as much as the stamps of dozens of replays, and some shapes of batch are rare.
constexpr int kReplaysBeforePlainGraph = 64;
// A coarse clock may measure a stamp as nothing.
constexpr double kLeastStampSeconds = 1e-6;

/// With an entry for each part of each op.
StepTimes TimesOf(const GraphTrace& trace, std::span<const StampedParts> stamps,
                  int multiprocessors) {
  StreamModel streams(kStreamCount, multiprocessors);
  auto parts = stamps.begin();
  for (const auto& item : trace.items) {
    if (const auto* op = std::get_if<TimedOp>(&item)) {
      for (const StampedOp& part : *parts++) streams.Run(op->stream, part);
    } else {
      const auto [signaller, waiter] = std::get<GraphTrace::Order>(item);
      streams.Order(signaller, waiter);
    }
  }
  return streams.Times();
}

}  // namespace

RecordedStep::RecordedStep(Backend& backend, OpTimer& timer, bool in_lockstep,
                           std::function<void()> body)
    : backend_(backend), timer_(timer), in_lockstep_(in_lockstep), body_(std::move(body)) {}

void RecordedStep::Replay(int times) {
  if (std::exchange(delays_, timer_.delays()) != timer_.delays()) ForgetGraphs();
  while (times > 0) {
    const int done = Launch(times);
    times -= done;
    if (timer_.mode() != ProfileMode::kOff) replays_ += done;
    age_ += done;
  }
}

// Delays change only as a profile is closed, so no stamps are unread.
void RecordedStep::ForgetGraphs() {
  plain_graph_.reset();
  bunch_graph_.reset();
  timed_graph_.reset();
}

int RecordedStep::Launch(int most) {
  if (ShouldTimeThisReplay()) {
    LaunchTimed();
    return 1;
  }
  const int count = most >= kBunch && age_ >= kReplaysBeforeBunches ? kBunch : 1;
  std::unique_ptr<CapturedGraph>& graph = count == 1 ? plain_graph_ : bunch_graph_;
  const auto repeated = [&] {
    for (int i = 0; i < count; ++i) body_();
  };
  if (!graph) graph = timer_.Capture(repeated, nullptr);
  graph->Launch();
  if (timer_.mode() != ProfileMode::kOff) untimed_ += count;
  return count;
}

bool RecordedStep::ShouldTimeThisReplay() {
  if (timer_.mode() == ProfileMode::kOff) return false;
  if (timer_.mode() == ProfileMode::kFull) return true;
  if (replays_ == 0 || (left_in_burst_ == 0 && untimed_ >= pause_)) left_in_burst_ = burst_;
  return left_in_burst_ > 0 || age_ < kReplaysBeforePlainGraph;
}

void RecordedStep::LaunchTimed() {
  if (!timed_graph_) timed_graph_ = timer_.Capture(body_, &trace_);
  while (!unread_.empty() && (unread_.size() >= kMostUnread || unread_.front().done->Reached()))
    ReadOldest();
  timed_graph_->Launch();
  trace_.stopwatch->Fetch();
  // The replays of a burst share the pause before it.
  const int64_t shared = untimed_ / std::max(left_in_burst_, 1);
  untimed_ -= shared;
  left_in_burst_ = std::max(left_in_burst_ - 1, 0);
  unread_.push_back({.done = backend_.NewEvent(),
                     .weight = 1.0 + static_cast<double>(shared),
                     .is_cold = replays_ == 0 && timer_.mode() == ProfileMode::kSampled});
  unread_.back().done->Record(kMainStream);
}

void RecordedStep::ReadOldest() {
  const Unread replay = std::move(unread_.front());
  unread_.pop_front();
  replay.done->Wait();
  const std::vector<StampedParts> stamps = trace_.stopwatch->Take();
  const StepTimes step = TimesOf(trace_, stamps, backend_.gpu_limits().multiprocessors);

  if (sample_.is_cold) sample_ = {};
  sample_.is_cold = replay.is_cold;
  sample_.seconds.resize(trace_.items.size());
  sample_.hidden_seconds.resize(trace_.items.size());
  auto parts = stamps.begin();
  std::span<const OpTimes> rest = step.ops;
  for (size_t i = 0; i < trace_.items.size(); ++i) {
    const auto* op = std::get_if<TimedOp>(&trace_.items[i]);
    const size_t count = op == nullptr ? 0 : (parts++)->size();
    if (count == 0) continue;
    double seconds = 0;
    double hidden_seconds = 0;
    for (const OpTimes& part : rest.first(count)) {
      seconds += part.own.seconds();
      hidden_seconds += part.own.seconds() - part.critical_seconds;
    }
    sample_.seconds[i] += replay.weight * seconds;
    sample_.hidden_seconds[i] += replay.weight * hidden_seconds;
    timer_.AddToTimeline(*op, {rest.front().own.begin, rest.front().own.begin + seconds});
    rest = rest.subspan(count);
  }
  sample_.overlap_seconds += replay.weight * step.overlap_seconds;
  sample_.weight += replay.weight;
  ++sample_.count;
  if (!in_lockstep_) PlanBursts(stamps, step.busy_seconds);
}

void RecordedStep::PlanBursts(std::span<const StampedParts> stamps, double step_seconds) {
  // A foreign kernel gets two others for its stamps, and our own hardly notice theirs.
  double stamp_kernels = 0;
  for (const StampedParts& parts : stamps) {
    for (const StampedOp& part : parts) stamp_kernels += part.is_foreign ? 2 : 0.1;
  }
  const TimerCost cost = backend_.timer_cost();
  const double timing_seconds =
      cost.fetch_seconds + stamp_kernels * std::max(cost.stamp_seconds, kLeastStampSeconds);
  // Half of a burst's cost may go into changing graphs.
  burst_ = static_cast<int>(
      std::clamp(cost.graph_switch_seconds / timing_seconds, kShortestBurst, kLongestBurst));
  const double burst_seconds = cost.graph_switch_seconds + burst_ * timing_seconds;
  pause_ = std::llround(burst_seconds / (kTimingBudget * std::max(step_seconds, 1e-6))) + 1;
}

void RecordedStep::Settle() {
  while (!unread_.empty()) ReadOldest();
  const Sample sample = std::exchange(sample_, {});
  const int64_t replays = std::exchange(replays_, 0);
  untimed_ = 0;
  if (sample.count == 0) return;

  Ledger& ledger = timer_.ledger();
  const double scale = static_cast<double>(replays) / sample.weight;
  for (size_t i = 0; i < trace_.items.size(); ++i) {
    if (const auto* op = std::get_if<TimedOp>(&trace_.items[i])) {
      ledger.AddCalls(op->row, op->cost, replays);
      ledger.AddSeconds(op->row, scale * sample.seconds[i], scale * sample.hidden_seconds[i]);
    }
  }
  ledger.AddOverlap(scale * sample.overlap_seconds);
  ledger.AddReplays(replays, sample.count);
}

}  // namespace doppio
