#include "profile/profile.h"

#include <algorithm>

namespace doppio {

std::string OpRecord::label() const {
  return phase == Phase::kNone ? name : name + ", " + std::string(ToString(phase));
}

OpRecord& OpRecord::operator+=(const OpRecord& other) {
  calls += other.calls;
  seconds += other.seconds;
  flops += other.flops;
  bytes += other.bytes;
  hidden_s += other.hidden_s;
  return *this;
}

OpRecord Profile::Row(std::string_view name) const {
  const auto found = std::ranges::find(ops, name, &OpRecord::name);
  return found == ops.end() ? OpRecord{.name = std::string(name)} : *found;
}

std::vector<OpRecord> Profile::ClosingRows() const {
  std::vector<OpRecord> rows;
  if (overlap_s > 0) {
    rows.push_back(
        {.name = "(overlap between streams)", .seconds = -overlap_s, .hidden_s = -overlap_s});
  }
  rows.push_back({.name = std::string(kDataWaitRow), .seconds = data_wait_s});
  // The path also has gaps while an op that is off it keeps the device busy.
  double hidden_s = 0;
  for (const OpRecord& op : ops) hidden_s += op.hidden_s;
  rows.push_back({.name = "(between ops)",
                  .seconds = between_ops_s,
                  .hidden_s = std::min(overlap_s - hidden_s, 0.0)});
  return rows;
}

OpRecord Profile::Total() const {
  OpRecord total;
  for (const OpRecord& op : ops) total += op;
  return {.name = "total", .seconds = wall_s, .flops = total.flops, .bytes = total.bytes};
}

double Profile::busy_share() const {
  double busy_s = -overlap_s;
  for (const OpRecord& op : ops) busy_s += op.is_wait() ? 0 : op.seconds;
  return wall_s > 0 ? std::clamp(busy_s / wall_s, 0.0, 1.0) : 0;
}

}  // namespace doppio
