#include "report/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/text.h"
#include "profile/figures.h"
#include "profile/text-table.h"

namespace doppio {
namespace {

void Enter(const Report& report, RowsBy by, double Difference::* side,
           std::vector<Difference>& differences) {
  const Profile& profile = report.profile;
  std::vector<OpRecord> rows = profile.ClosingRows();
  const std::vector<OpRecord>& work = by == RowsBy::kOp ? profile.ops : profile.layers;
  rows.insert(rows.begin(), work.begin(), work.end());
  for (const OpRecord& row : rows) {
    const auto found = std::ranges::find(differences, row.label(), &Difference::label);
    Difference& difference =
        found == differences.end() ? differences.emplace_back(Difference{row.label()}) : *found;
    difference.*side += row.seconds / report.frames;
  }
}

}  // namespace

std::vector<std::string> Difference::Cells() const {
  const auto time = [](double seconds) { return seconds == 0 ? "-" : Rounded(1e9 * seconds); };
  return {label, time(first_s), time(second_s),
          fmt::format("{}{}", change_s() > 0 ? "+" : "", time(change_s())),
          first_s == 0 || second_s == 0 ? "-" : fmt::format("{:.2f}", second_s / first_s)};
}

std::vector<Difference> Compare(const Report& first, const Report& second, RowsBy by) {
  std::vector<Difference> differences;
  Enter(first, by, &Difference::first_s, differences);
  Enter(second, by, &Difference::second_s, differences);
  std::ranges::stable_sort(differences, std::greater(),
                           [](const Difference& row) { return std::abs(row.change_s()); });
  differences.push_back(
      {"total", first.profile.wall_s / first.frames, second.profile.wall_s / second.frames});
  return differences;
}

std::string DescribeChange(const Report& first, const Report& second, RowsBy by) {
  const std::vector<Difference> differences = Compare(first, second, by);
  const Difference& total = differences.back();
  const std::string ratio = fmt::format("The second takes {:.2f} times as long for a frame",
                                        total.second_s / total.first_s);
  if (by == RowsBy::kOp && first.facts.is_fused != second.facts.is_fused)
    return ratio + "; only one run fuses ops, so the same work is in different rows.";
  // Other settings also move time between rows, so the change must point the total's way.
  const auto cause = std::ranges::find_if(
      differences, [&](const Difference& row) { return row.change_s() * total.change_s() > 0; });
  if (cause == differences.end()) return ratio + ".";
  return fmt::format("{}; the largest {} is in {}.", ratio, total.change_s() > 0 ? "rise" : "fall",
                     cause->label);
}

std::string FormatComparison(const Run& first, const Run& second, RowsBy by) {
  TextTable table(kDifferenceHeading);
  for (const Difference& difference : Compare(first.total, second.total, by))
    table.Add(difference.Cells());
  const auto describe = [](std::string_view which, const Run& run) {
    const Report& total = run.total;
    return Wrapped(fmt::format("{}: {}, on {} in {}, at {} frames/s", which, run.name, total.device,
                               total.precision,
                               Grouped(std::llround(total.frames / total.profile.wall_s))));
  };
  return describe("First", first) + describe("Second", second) + table.Format() +
         Wrapped(DescribeChange(first.total, second.total, by));
}

}  // namespace doppio
