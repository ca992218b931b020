// Public header. Where the time of one stretch of work went.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace doppio {

/// The least work that one call of an op must do; reports turn it into FLOP/s and bytes/s.
struct OpCost {
  int64_t flops = 0;
  int64_t bytes = 0;

  OpCost operator+(OpCost other) const { return {flops + other.flops, bytes + other.bytes}; }
};

/// All calls of the ops of one name.
struct OpRecord {
  std::string name;
  int64_t calls = 0;
  double seconds = 0;
  double flops = 0;  // a day's training overflows an int64_t
  double bytes = 0;
};

/// The name of the row for Profile::data_wait_s.
inline constexpr std::string_view kDataWaitRow = "(waiting for data)";

/// The parts add up: the ops' seconds - overlap_s + data_wait_s + between_ops_s = wall_s.
struct Profile {
  std::vector<OpRecord> ops;  // the slowest first
  double wall_s = 0;
  double overlap_s = 0;       // counted twice, because ops ran side by side
  double data_wait_s = 0;     // the device stood idle for want of input
  double between_ops_s = 0;   // the rest: launches, and the host's own work
  double excess_s = 0;        // by which the sample overran the clock; taken off already
  int64_t replays = 0;        // steps that were replayed from a recording
  int64_t timed_replays = 0;  // the sample of those that gave the ops' times
};

}  // namespace doppio
