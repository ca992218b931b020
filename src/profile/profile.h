// Public header. Where the time of one stretch of work went.
#pragma once

#include <array>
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

/// The part of a training step that an op belongs to.
enum class Phase { kNone, kForward, kBackward, kUpdate };
inline constexpr std::array<std::string_view, 4> kPhaseWords = {"", "forward", "backward",
                                                                "update"};

constexpr std::string_view ToString(Phase phase) { return kPhaseWords[static_cast<int>(phase)]; }

/// All calls of the ops of one name, or of one phase of a layer.
struct OpRecord {
  std::string name;
  int64_t calls = 0;
  double seconds = 0;
  double flops = 0;  // a day's training overflows an int64_t
  double bytes = 0;
  Phase phase = Phase::kNone;
  double hidden_s = 0;  // the part of `seconds` in which the step was waiting for other ops

  /// Its time on the critical path, which is the most that speeding it up can gain.
  double critical_s() const { return seconds - hidden_s; }
  /// A name in parentheses stands for time in which the device waited for the host.
  bool is_wait() const { return name.starts_with('('); }
  /// The name, and the phase if there is one.
  std::string label() const;
  OpRecord& operator+=(const OpRecord& other);
};

/// Internal. The rows that reports know by name, down to the empty line.
inline constexpr std::string_view kDataWaitRow = "(waiting for data)";
inline constexpr std::string_view kOutputWaitRow = "(writing output)";
inline constexpr std::string_view kPackingRow = "(packing batches)";
inline constexpr std::string_view kAllReduceRow = "AllReduce";
inline constexpr std::string_view kRankWaitRow = "(waiting for other ranks)";
inline constexpr std::string_view kCheckpointRow = "(saving a checkpoint)";
inline constexpr std::string_view kRecordingRow = "(recording the step)";
inline constexpr std::string_view kLstmCellRow = "LstmCell";
inline constexpr std::string_view kSearchRow = "BeamSearch";
inline constexpr std::string_view kUploadRow = "CopyFromMatH2D";
inline constexpr std::string_view kDownloadRow = "CopyFromMatD2H";

/// The parts add up: the ops' seconds - overlap_s + data_wait_s + between_ops_s = wall_s. So do
/// the critical_s() of the ops and of ClosingRows().
struct Profile {
  std::vector<OpRecord> ops;  // the slowest first
  /// The same calls by layer and phase, in the model's order. Ops of no layer follow by name.
  std::vector<OpRecord> layers;
  double wall_s = 0;
  double overlap_s = 0;       // counted twice, because ops ran side by side
  double data_wait_s = 0;     // the device stood idle for want of input
  double between_ops_s = 0;   // the rest: launches, and the host's own work
  double preempted_s = 0;     // within all of these, a CPU's main thread waited for a core
  double excess_s = 0;        // by which the sample overran the clock; taken off already
  int64_t replays = 0;        // steps that were replayed from a recording
  int64_t timed_replays = 0;  // the sample of those that gave the ops' times
  /// False if it was read from the JSON of a release that did not say which ops were hidden.
  bool has_critical_path = true;

  /// Of `ops`; without calls if there is no such row.
  OpRecord Row(std::string_view name) const;
  /// The overlap and the two waits as rows, with which the others add up to Total().
  std::vector<OpRecord> ClosingRows() const;
  OpRecord Total() const;
  /// Of the wall time, in which at least one op ran.
  double busy_share() const;
};

}  // namespace doppio
