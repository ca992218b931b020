#include "profile/ledger.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

namespace doppio {
namespace {

// Times from a sample are estimates, and may add up to more than the clock allows. Timers pull
// the ops of a sampled step apart, so an excess is first taken for overlap that they hid. What
// is left of it comes off every op in proportion.
void Balance(Profile& profile, double possible_overlap_s) {
  double op_s = 0;
  for (const OpRecord& op : profile.ops) op_s += op.seconds;
  profile.data_wait_s = std::min(profile.data_wait_s, profile.wall_s);
  const double available_s = profile.wall_s - profile.data_wait_s;

  profile.overlap_s = std::max(profile.overlap_s, std::min(op_s - available_s, possible_overlap_s));
  const double busy_s = op_s - profile.overlap_s;
  if (busy_s > available_s) {
    for (OpRecord& op : profile.ops) op.seconds *= available_s / busy_s;
    profile.overlap_s *= available_s / busy_s;
  }
  profile.between_ops_s = std::max(0.0, available_s - busy_s);
}

}  // namespace

double OverlapSeconds(std::vector<Interval> intervals) {
  std::ranges::sort(intervals, {}, &Interval::begin);
  double overlap = 0;
  double covered_until = std::numeric_limits<double>::lowest();
  for (const Interval& interval : intervals) {
    overlap += std::max(0.0, std::min(interval.end, covered_until) - interval.begin);
    covered_until = std::max(covered_until, interval.end);
  }
  return overlap;
}

int Ledger::Row(std::string_view name) {
  const int row = std::ranges::find(rows_, name, &OpRecord::name) - rows_.begin();
  if (row == std::ssize(rows_)) rows_.push_back({.name = std::string(name)});
  return row;
}

void Ledger::AddCalls(int row, OpCost cost, int64_t calls) {
  rows_[row].calls += calls;
  rows_[row].flops += static_cast<double>(cost.flops) * calls;
  rows_[row].bytes += static_cast<double>(cost.bytes) * calls;
}

void Ledger::AddSeconds(int row, double seconds) { rows_[row].seconds += seconds; }

void Ledger::AddOverlap(double measured, double possible) {
  totals_.overlap_s += measured;
  possible_overlap_s_ += possible;
}

void Ledger::AddReplays(int64_t all, int64_t timed) {
  totals_.replays += all;
  totals_.timed_replays += timed;
}

Profile Ledger::Close(double wall_s) {
  Profile profile = std::exchange(totals_, {});
  profile.wall_s = wall_s;
  profile.data_wait_s = rows_[kDataWait].seconds;
  for (int row = 0; row < std::ssize(rows_); ++row) {
    if (row != kDataWait && rows_[row].calls > 0) profile.ops.push_back(rows_[row]);
    rows_[row] = {.name = rows_[row].name};
  }
  std::ranges::stable_sort(profile.ops, std::greater(), &OpRecord::seconds);
  Balance(profile, std::exchange(possible_overlap_s_, 0));
  return profile;
}

}  // namespace doppio
