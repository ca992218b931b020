// Adds timings up to a Profile. Nothing here knows about devices.
#pragma once

#include <string_view>
#include <vector>

#include "profile/profile.h"

namespace doppio {

/// Seconds from any common origin.
struct Interval {
  double begin;
  double end;
};

/// The sum of the intervals' lengths less the length of their union.
double OverlapSeconds(std::vector<Interval> intervals);

class Ledger {
 public:
  /// The row that stands for Profile::data_wait_s.
  static constexpr int kDataWait = 0;

  /// The row for ops of this name. It stays valid for the ledger's life.
  int Row(std::string_view name);

  void AddCalls(int row, OpCost cost, int64_t calls);
  void AddSeconds(int row, double seconds);

  /// `possible` is the time of all ops beside the main stream, which bounds the overlap.
  void AddOverlap(double measured, double possible);
  void AddReplays(int64_t all, int64_t timed);

  /// Balances the books against `wall_s` and starts afresh.
  Profile Close(double wall_s);

 private:
  std::vector<OpRecord> rows_{1};
  Profile totals_;
  double possible_overlap_s_ = 0;
};

}  // namespace doppio
