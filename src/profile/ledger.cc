#include "profile/ledger.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace doppio {
namespace {

// Times from a sample are estimates, and may add up to more than the clock allows. Such an excess
// comes off every op in proportion, and is reported.
void Balance(Profile& profile) {
  profile.data_wait_s = std::min(profile.data_wait_s, profile.wall_s);
  const double available_s = profile.wall_s - profile.data_wait_s;
  double busy_s = -profile.overlap_s;
  for (const OpRecord& op : profile.ops) busy_s += op.seconds;

  profile.between_ops_s = std::max(0.0, available_s - busy_s);
  profile.excess_s = std::max(0.0, busy_s - available_s);
  if (profile.excess_s == 0) return;
  for (OpRecord& op : profile.ops) op.seconds *= available_s / busy_s;
  profile.overlap_s *= available_s / busy_s;
}

}  // namespace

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

void Ledger::AddReplays(int64_t all, int64_t timed) {
  totals_.replays += all;
  totals_.timed_replays += timed;
}

Profile Ledger::Close(double wall_s) {
  Profile profile = std::exchange(totals_, {});
  profile.wall_s = wall_s;
  for (OpRecord& row : rows_) {
    if (row.name == kDataWaitRow) {
      profile.data_wait_s = row.seconds;
    } else if (row.calls > 0) {
      profile.ops.push_back(row);
    }
    row = {.name = row.name};
  }
  std::ranges::stable_sort(profile.ops, std::greater(), &OpRecord::seconds);
  Balance(profile);
  return profile;
}

}  // namespace doppio
