#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "base/text.h"
#include "profile/report.h"

namespace doppio {
namespace {

constexpr std::string_view kOverlap = "(overlap between streams)";

/// At least three significant digits, without an exponent.
std::string Rounded(double value) {
  const int decimals = value < 1 ? 3 : value < 10 ? 2 : value < 100 ? 1 : 0;
  return fmt::format("{:.{}f}", value, decimals);
}

std::string Rate(double amount, double seconds, double unit) {
  return amount > 0 && seconds > 0 ? Rounded(amount / seconds / unit) : "";
}

class Table {
 public:
  explicit Table(const Profile& profile) : wall_s_(profile.wall_s) {
    for (const OpRecord& op : profile.ops) name_width_ = std::max(name_width_, op.name.size());
    AddLine("op", "calls", "time,s", "share", "us/call", "TFLOP/s", "GB/s");
  }

  void AddRow(const OpRecord& row) {
    const bool is_op = row.calls > 0;
    AddLine(row.name, is_op ? std::to_string(row.calls) : "", fmt::format("{:.3f}", row.seconds),
            fmt::format("{:.1f}%", wall_s_ > 0 ? 100 * row.seconds / wall_s_ : 0),
            is_op ? Rounded(1e6 * row.seconds / row.calls) : "", Rate(row.flops, row.seconds, 1e12),
            Rate(row.bytes, row.seconds, 1e9));
  }

  const std::string& text() const { return text_; }

 private:
  template <typename... Cells>
  void AddLine(std::string_view name, const Cells&... cells) {
    text_ += fmt::format("{:<{}}", name, name_width_);
    text_ += fmt::format(" {:>8} {:>8} {:>7} {:>8} {:>8} {:>6}", cells...);
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_ += '\n';
  }

  double wall_s_;
  size_t name_width_ = kOverlap.size();
  std::string text_;
};

std::string Heading(const Report& report) {
  const double wall_s = report.profile.wall_s;
  std::string heading =
      fmt::format("Profile of {}: {}, {}, ", report.title, report.device, report.precision);
  if (report.frames == 0) return heading + fmt::format("{:.3f} s\n", wall_s);
  heading += fmt::format("{} frames in {:.3f} s ({} frames/s)", Grouped(report.frames), wall_s,
                         Grouped(static_cast<int64_t>(report.frames / wall_s)));
  if (report.padding) heading += fmt::format(", {:.1f}% padding", 100 * *report.padding);
  return heading + "\n";
}

}  // namespace

std::string FormatTable(const Report& report) {
  const Profile& profile = report.profile;
  Table table(profile);
  OpRecord total{.name = "total", .seconds = profile.wall_s};
  for (const OpRecord& op : profile.ops) {
    table.AddRow(op);
    total.flops += op.flops;
    total.bytes += op.bytes;
  }
  if (profile.overlap_s > 0) {
    table.AddRow({.name = std::string(kOverlap), .seconds = -profile.overlap_s});
  }
  table.AddRow({.name = std::string(kDataWaitRow), .seconds = profile.data_wait_s});
  table.AddRow({.name = "(between ops)", .seconds = profile.between_ops_s});
  table.AddRow(total);

  std::string text = Heading(report) + table.text();
  for (const std::string& note : report.notes) text += note + "\n";
  if (profile.timed_replays < profile.replays) {
    text += fmt::format("Times are from {} of {} steps; calls, FLOPs and bytes are exact.\n",
                        Grouped(profile.timed_replays), Grouped(profile.replays));
  }
  if (profile.excess_s > 0.001 * profile.wall_s) {
    text += fmt::format("The timed steps overran the clock by {:.1f}%, which was taken off.\n",
                        100 * profile.excess_s / profile.wall_s);
  }
  return text;
}

}  // namespace doppio
