#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "profile/card-readings.h"
#include "profile/figures.h"
#include "profile/report.h"
#include "profile/table.h"
#include "profile/text-table.h"
#include "profile/verdict.h"

namespace doppio {
namespace {

std::string Rate(double amount, double seconds, double unit) {
  return amount > 0 && seconds > 0 ? Rounded(amount / seconds / unit) : "";
}

std::string Speed(const Report& report) {
  const double wall_s = report.profile.wall_s;
  if (report.frames == 0) return fmt::format("{:.3f} s", wall_s);
  return fmt::format("{} frames in {:.3f} s ({} frames/s)", Grouped(report.frames), wall_s,
                     Grouped(static_cast<int64_t>(report.frames / wall_s)));
}

std::string Load(const Report& report) {
  const Profile& profile = report.profile;
  std::string text = fmt::format("Busy for {} of the time", Percent(profile.busy_share()));
  if (report.peaks && profile.wall_s > 0) {
    text += fmt::format(", at {} of the peak of {}",
                        Percent(profile.Total().flops / profile.wall_s / report.peaks->flops_per_s),
                        WithPrefix(report.peaks->flops_per_s, "FLOP/s"));
  }
  if (report.padding) text += fmt::format(", with {:.1f}% padding", 100 * *report.padding);
  return text + ".";
}

std::string Traffic(const Report& report) {
  const auto copies = [&](std::string_view name) {
    const OpRecord row = report.profile.Row(name);
    return fmt::format("{} ({})", Grouped(row.calls), WithPrefix(row.bytes, "B"));
  };
  return fmt::format("Copies: {} in, {} out. Peak memory: {} of matrices, {} on the host.",
                     copies(kUploadRow), copies(kDownloadRow),
                     WithPrefix(report.peak_device_bytes, "B"),
                     WithPrefix(report.peak_host_bytes, "B"));
}

std::vector<std::string> Footnotes(const Report& report, std::span<const OpRecord> rows) {
  const Profile& profile = report.profile;
  std::vector<std::string> lines;
  if (std::ranges::any_of(rows,
                          [&](const auto& row) { return report.StandingOf(row).is_cached; })) {
    lines.emplace_back("* of the cache's peak, since the row outruns the memory.");
  }
  if (profile.timed_replays < profile.replays) {
    lines.push_back(fmt::format("Times are from {} of {} steps; calls, FLOPs and bytes are exact.",
                                Grouped(profile.timed_replays), Grouped(profile.replays)));
  }
  if (profile.excess_s > 0.001 * profile.wall_s) {
    lines.push_back(
        fmt::format("The timed steps overran the clock by {:.1f}%, which was taken off.",
                    100 * profile.excess_s / profile.wall_s));
  }
  lines.insert(lines.end(), report.notes.begin(), report.notes.end());
  for (Finding& finding : Verdict(report)) lines.push_back(std::move(finding.sentence));
  return lines;
}

}  // namespace

RowsBy ParseRowsBy(std::string_view word) {
  constexpr std::array<std::string_view, 2> kWords = {"op", "layer"};
  return Choose<RowsBy>("--profile-by", word, kWords);
}

std::vector<std::string> Summary(const Report& report) {
  const std::string run =
      fmt::format("Profile of {}: {}, {},", report.title, report.device, report.precision);
  const std::string speed = Speed(report);
  std::vector<std::string> lines = {run + " " + speed};
  if (lines.front().size() > kTextWidth) lines = {run, speed};
  lines.insert(lines.end(), {Load(report), Traffic(report)});
  if (std::string card = report.card ? Describe(*report.card) : ""; !card.empty()) {
    lines.push_back(std::move(card));
  }
  return lines;
}

std::vector<std::string> TableHeading(const Report& report, RowsBy by) {
  std::vector<std::string> heading = {by == RowsBy::kOp ? "op" : "layer", "calls", "time,s",
                                      "share"};
  if (report.profile.has_critical_path) heading.emplace_back("critical");
  heading.insert(heading.end(), {"us/call", "TFLOP/s", "GB/s"});
  if (report.peaks) heading.insert(heading.end(), {"of peak", "bound by"});
  return heading;
}

std::vector<std::string> TableCells(const OpRecord& row, const Report& report) {
  const double wall_s = report.profile.wall_s;
  const bool is_called = row.calls > 0;
  const auto share = [&](double seconds) {
    return fmt::format("{:.1f}%", wall_s > 0 ? 100 * seconds / wall_s : 0);
  };
  std::vector<std::string> cells = {row.label(), is_called ? std::to_string(row.calls) : "",
                                    fmt::format("{:.{}f}", row.seconds, wall_s < 100 ? 3 : 1),
                                    share(row.seconds)};
  // The overlap is the one negative row, and no part of any path.
  if (report.profile.has_critical_path)
    cells.push_back(row.seconds < 0 ? "" : share(row.critical_s()));
  cells.insert(cells.end(),
               {is_called ? Rounded(1e6 * row.seconds / row.calls) : "",
                Rate(row.flops, row.seconds, 1e12), Rate(row.bytes, row.seconds, 1e9)});
  if (const Standing standing = report.StandingOf(row); standing.bound != Bound::kNone) {
    cells.push_back(ShareOfPeak(standing));
    cells.emplace_back(ToString(standing.bound));
  }
  return cells;
}

std::string FormatTable(const Report& report, RowsBy by) {
  const Profile& profile = report.profile;
  TextTable table(TableHeading(report, by));
  const std::vector<OpRecord>& rows = by == RowsBy::kOp ? profile.ops : profile.layers;
  for (const OpRecord& row : rows) table.Add(TableCells(row, report));
  for (const OpRecord& row : profile.ClosingRows()) table.Add(TableCells(row, report));
  table.Add(TableCells(profile.Total(), report));

  std::string text;
  for (const std::string& line : Summary(report)) text += Wrapped(line);
  text += table.Format();
  for (const std::string& line : Footnotes(report, rows)) text += Wrapped(line);
  return text;
}

}  // namespace doppio
