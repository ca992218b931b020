#include "profile/stream-model.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace doppio {
namespace {

// A kernel that finds room starts within this time of the end of those that it follows.
constexpr double kLaunchSeconds = 4e-6;

double BusySeconds(std::vector<OpTimes> ops) {
  std::ranges::sort(ops, {}, [](const OpTimes& op) { return op.own.begin; });
  double seconds = 0;
  double counted_until = std::numeric_limits<double>::lowest();
  for (const OpTimes& op : ops) {
    seconds += std::max(op.own.end - std::max(op.own.begin, counted_until), 0.0);
    counted_until = std::max(counted_until, op.own.end);
  }
  return seconds;
}

}  // namespace

void StreamModel::Run(int stream, const StampedOp& op) {
  QueuedOp queued{op, /*is_urgent=*/stream == 0};
  Interval& ran = queued.ran;
  if (last_[stream] != kNone) ran.begin = std::max(ran.begin, ops_[last_[stream]].ran.end);
  ran.end = std::max(ran.end, ran.begin);
  follows_.push_back(last_[stream]);
  last_[stream] = static_cast<int>(ops_.size());
  ops_of_stream_[stream].push_back(last_[stream]);
  ops_.push_back(queued);
}

void StreamModel::Order(int signaller, int waiter) {
  const int signal = last_[signaller];
  int& last = last_[waiter];
  if (signal != kNone && (last == kNone || ops_[signal].ran.end > ops_[last].ran.end))
    last = signal;
}

StepTimes StreamModel::Times() const {
  if (ops_.empty()) return {};
  const std::vector<double> starts = FindStarts(ops_, multiprocessors_);
  StepTimes step;
  double total_seconds = 0;
  for (size_t op = 0; op < ops_.size(); ++op) {
    step.ops.push_back({.own = {starts[op], ops_[op].ran.end}});
    total_seconds += step.ops.back().own.seconds();
  }
  MarkCriticalPath(step.ops);
  step.busy_seconds = BusySeconds(step.ops);
  step.overlap_seconds = std::max(total_seconds - step.busy_seconds, 0.0);
  return step;
}

void StreamModel::MarkCriticalPath(std::vector<OpTimes>& times) const {
  const double step_begin =
      std::ranges::min(times, {}, [](const OpTimes& op) { return op.own.begin; }).own.begin;
  const auto last = std::ranges::max_element(times, {}, [](const auto& op) { return op.own.end; });
  double until = last->own.end;
  for (int op = static_cast<int>(last - times.begin()); op != kNone;
       op = HeldUpBy(op, times, step_begin)) {
    const Interval own = times[op].own;
    times[op].critical_seconds = std::min(own.end, until) - own.begin;
    until = own.begin;
  }
}

int StreamModel::HeldUpBy(int op, const std::vector<OpTimes>& times, double step_begin) const {
  const double begin = times[op].own.begin;
  int cause = follows_[op];
  double distance = begin - (cause == kNone ? step_begin : times[cause].own.end);
  if (distance <= kLaunchSeconds) return cause;
  // It waited for room. The blocks of a kernel end one by one, so that in its way may end a little
  // after it begins.
  const auto began_before = [&](int other) { return times[other].own.begin < begin; };
  for (const std::vector<int>& stream : ops_of_stream_) {
    const auto later = std::ranges::partition_point(stream, began_before);
    if (later == stream.begin()) continue;
    const int other = *std::prev(later);
    if (const double gap = std::abs(begin - times[other].own.end); gap < distance) {
      cause = other;
      distance = gap;
    }
  }
  return cause;
}

}  // namespace doppio
