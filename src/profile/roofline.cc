#include "profile/roofline.h"

#include <algorithm>
#include <array>

namespace doppio {
namespace {

// The times of rarer ops are too rough to set a record.
constexpr double kFairShare = 0.02;

bool CrossesBus(const OpRecord& row, const Peaks& peaks) {
  return peaks.bus_bytes_per_s > 0 && (row.name == kUploadRow || row.name == kDownloadRow);
}

Standing NearestPeak(const OpRecord& row, const Peaks& peaks) {
  const double byte_rate = row.bytes / row.seconds;
  if (CrossesBus(row, peaks)) return {byte_rate / peaks.bus_bytes_per_s, Bound::kBus};
  const bool is_cached = byte_rate > peaks.memory_bytes_per_s;
  const double of_memory =
      byte_rate / (is_cached ? peaks.cache_bytes_per_s : peaks.memory_bytes_per_s);
  const double of_compute = row.flops / row.seconds / peaks.flops_per_s;
  // Between the memory and the nearest cache lie others, whose peaks we don't know.
  if (of_compute > (is_cached ? std::max(of_memory, kNearPeak) : of_memory))
    return {of_compute, Bound::kCompute};
  return {of_memory, Bound::kMemory, is_cached};
}

}  // namespace

std::string_view ToString(Bound bound) {
  constexpr std::array<std::string_view, 5> kWords = {"", "compute", "memory", "bus", "latency"};
  return kWords[static_cast<int>(bound)];
}

Standing StandingOf(const OpRecord& row, const Peaks& peaks) {
  // The peaks know nothing of the links between ranks.
  if (row.is_wait() || row.name == kAllReduceRow || row.calls == 0 || row.seconds <= 0) return {};
  // Nor of the host's own work, such as a search, which has no cost and yet takes long.
  if (row.flops == 0 && row.bytes == 0 && row.seconds > 100 * peaks.op_seconds * row.calls)
    return {};
  Standing standing = NearestPeak(row, peaks);
  standing.share = std::min(standing.share, 1.0);
  const bool is_mostly_start = row.seconds < 2 * peaks.op_seconds * row.calls;
  // Whatever outruns the memory is not waiting much.
  if (is_mostly_start || (standing.share < kFarFromPeak && !standing.is_cached)) {
    standing.bound = Bound::kLatency;
  }
  return standing;
}

Peaks RaisedBy(const Profile& profile, Peaks peaks) {
  for (const OpRecord& op : profile.ops) {
    if (op.seconds <= kFairShare * profile.wall_s) continue;
    peaks.flops_per_s = std::max(peaks.flops_per_s, op.flops / op.seconds);
    double& byte_rate = CrossesBus(op, peaks) ? peaks.bus_bytes_per_s : peaks.cache_bytes_per_s;
    byte_rate = std::max(byte_rate, op.bytes / op.seconds);
  }
  return peaks;
}

}  // namespace doppio
