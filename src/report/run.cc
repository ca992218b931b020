#include "report/run.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/text.h"
#include "io/input.h"
#include "profile/card-readings.h"

namespace doppio {
namespace {

void AddRows(const std::vector<OpRecord>& more, std::vector<OpRecord>& rows) {
  for (const OpRecord& row : more) {
    const auto found = std::ranges::find(rows, row.label(), &OpRecord::label);
    if (found == rows.end()) {
      rows.push_back(row);
    } else {
      *found += row;
    }
  }
}

Report Total(const std::vector<Report>& reports) {
  Report total = reports.back();
  if (reports.size() == 1) return total;
  total.title = fmt::format("{} passes", reports.size());
  total.frames = 0;
  total.card.reset();
  double rows = 0;  // with padding
  Profile& sum = total.profile = {};
  for (const Report& report : reports) {
    const Profile& profile = report.profile;
    if (report.card) {
      total.card =
          Joined(total.card.value_or(CardState()), sum.wall_s, *report.card, profile.wall_s);
    }
    total.frames += report.frames;
    rows += report.frames / (1 - report.padding.value_or(0));
    sum.has_critical_path = sum.has_critical_path && profile.has_critical_path;
    sum.replays += profile.replays;
    sum.timed_replays += profile.timed_replays;
    total.peak_device_bytes = std::max(total.peak_device_bytes, report.peak_device_bytes);
    total.peak_host_bytes = std::max(total.peak_host_bytes, report.peak_host_bytes);
    AddRows(profile.ops, sum.ops);
    AddRows(profile.layers, sum.layers);
    for (double Profile::* seconds :
         {&Profile::wall_s, &Profile::overlap_s, &Profile::data_wait_s, &Profile::between_ops_s,
          &Profile::preempted_s, &Profile::excess_s}) {
      sum.*seconds += profile.*seconds;
    }
  }
  if (!sum.has_critical_path) {  // that of some passes would mislead
    for (OpRecord& op : sum.ops) op.hidden_s = 0;
    for (OpRecord& layer : sum.layers) layer.hidden_s = 0;
  }
  if (total.padding) total.padding = 1 - total.frames / rows;
  std::ranges::stable_sort(sum.ops, std::greater(), &OpRecord::seconds);
  return total;
}

/// Scripts validate with a run of its own. Beside training, that counts for its loss alone.
std::vector<Report> WithValidationFolded(std::vector<Report> reports) {
  if (std::ranges::count(reports, "training", &Report::kind) == 0) return reports;
  std::vector<Report> folded;
  for (Report& report : reports) {
    if (report.kind != "validation") {
      folded.push_back(std::move(report));
    } else if (!folded.empty()) {
      folded.back().cv_loss = report.loss;
    }
  }
  return folded;
}

}  // namespace

Run ReadRun(std::string_view rxfilename) {
  Input input(rxfilename);
  RejectWrapped(input);
  Run run{.name = input.name()};
  std::string line;
  for (int number = 1; input.ReadLine(line); ++number) {
    if (Trim(line).empty()) continue;
    InContext(fmt::format("{}, line {}", run.name, number), [&] {
      const Report& report = run.reports.emplace_back(ParseReport(line));
      const Report& first = run.reports.front();
      Require(report.device == first.device && report.precision == first.precision,
              "this is from {} in {}, but the first line is from {} in {}; give each run a file",
              Quoted(report.device), Quoted(report.precision), Quoted(first.device),
              Quoted(first.precision));
      Require((report.kind == "forward") == (first.kind == "forward"),
              "a forward pass and a training can't be one run; give each a file");
      Require(report.frames > 0, "the profile is of no frames");
    });
  }
  input.Close();
  Require(!run.reports.empty(), "{} holds no profile", run.name);
  run.reports = WithValidationFolded(std::move(run.reports));
  run.total = Total(run.reports);
  return run;
}

}  // namespace doppio
