#include "report/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/version.h"
#include "profile/figures.h"
#include "profile/table.h"
#include "profile/verdict.h"
#include "report/chart.h"
#include "report/comparison.h"

namespace doppio {
namespace {

using Style = Series::Style;

constexpr std::string_view kHiddenColour = "#0072b250";
constexpr std::string_view kHead = R"(<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; }
body { max-width: 72rem; margin: 0 auto; padding: 1rem 1.5rem 3rem; overflow-wrap: anywhere; }
h2 { border-top: 1px solid #8885; padding-top: 1rem; }
figure { margin: 0; min-width: 0; }
figcaption { font-weight: 600; margin-bottom: .3rem; }
.verdict { border-left: 4px solid #e69f00; padding: .3rem .8rem; background: #e69f0018; }
.pair { display: grid; gap: 1.5rem 2rem; margin: 1.5rem 0;
        grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)); }
.wide { overflow-x: auto; }
svg { width: 100%; max-width: 40rem; font-size: 12px; }
text { fill: currentColor; }
polyline { fill: none; stroke-width: 2; }
circle { fill-opacity: .85; }
.rule { stroke: #8884; }
.legend { display: flex; flex-wrap: wrap; gap: .1rem 1rem; margin: .3rem 0; padding: 0;
          list-style: none; font-size: 13px; }
.legend i { display: inline-block; width: .8em; height: .8em; margin-right: .35em; }
table { width: 100%; border-collapse: collapse; font-size: 13px; white-space: nowrap;
        font-variant-numeric: tabular-nums; }
th, td { padding: .15rem .5rem; text-align: right; border-bottom: 1px solid #8883; }
th:first-child, td:first-child { text-align: left; padding-left: 0; }
td:has(.bar) { width: 40%; min-width: 6rem; }
.bar { display: flex; height: .8em; }
</style>)";

Markup Row(std::string_view tag, const std::vector<std::string>& cells, const Markup& more = {}) {
  Markup row;
  for (const std::string& cell : cells) row += Element(tag, cell);
  return Element("tr", row + more);
}

Markup Table(const Markup& caption, const Markup& rows, const Markup& legend = {}) {
  return Element("figure", Element("figcaption", caption) +
                               Element("div", {{"class", "wide"}}, Element("table", rows)) +
                               legend);
}

Markup Segment(double share, std::string_view colour, const std::string& tip) {
  return Element("span", {{"style", fmt::format("width:{:.2f}%;background:{}",
                                                100 * std::clamp(share, 0.0, 1.0), colour)},
                          {"title", tip}});
}

Markup BarCell(const Markup& segments) {
  return Element("td", Element("div", {{"class", "bar"}}, segments));
}

Markup ByIteration(std::span<const Run> runs) {
  Chart losses{.title = "Loss", .x_label = "iteration", .y_label = "for a frame"};
  Chart speeds{
      .title = "Speed", .x_label = "iteration", .y_label = "frames/s", .starts_at_zero = true};
  Chart powers{.title = "Power", .x_label = "iteration", .y_label = "W", .starts_at_zero = true};
  Chart temperatures{.title = "Temperature", .x_label = "iteration", .y_label = "degrees C"};
  for (int r = 0; r < std::ssize(runs); ++r) {
    Series training{runs[r].name + ", training", Style::kLine, 2 * r};
    Series validation{runs[r].name + ", validation (dashed)", Style::kDashed, 2 * r + 1};
    Series speed{runs[r].name, Style::kLine, 2 * r};
    Series power = speed;
    Series temperature = speed;
    // Each trainer that a script starts calls its pass the first, so those are counted on.
    double x = 0;
    for (const Report& report : runs[r].reports) {
      x = std::max<double>(x + 1, report.iteration);
      const auto add = [&](Series& series, double y) {
        series.points.push_back({x, y, fmt::format("iteration {}: {:g}", x, y)});
      };
      if (report.loss) add(training, *report.loss);
      if (report.cv_loss) add(validation, *report.cv_loss);
      add(speed, report.frames / report.profile.wall_s);
      if (report.card && report.card->watts) add(power, *report.card->watts);
      if (report.card && report.card->peak_celsius) add(temperature, *report.card->peak_celsius);
    }
    losses.series.insert(losses.series.end(), {training, validation});
    speeds.series.push_back(speed);
    powers.series.push_back(power);
    temperatures.series.push_back(temperature);
  }
  return Element("div", {{"class", "pair"}},
                 Draw(losses) + Draw(speeds) + Draw(powers) + Draw(temperatures));
}

Markup TimeByOp(const Report& report) {
  std::vector<OpRecord> rows = report.profile.ClosingRows();
  rows.insert(rows.begin(), report.profile.ops.begin(), report.profile.ops.end());
  const double longest = std::max(std::ranges::max(rows, {}, &OpRecord::seconds).seconds, 1e-12);
  Markup table = Row("th", TableHeading(report, RowsBy::kOp), Element("th", ""));
  for (const OpRecord& row : rows) {
    std::vector<std::string> cells = TableCells(row, report);
    cells.resize(TableHeading(report, RowsBy::kOp).size());
    const double hidden_s = std::max(row.hidden_s, 0.0);
    Markup bar =
        Segment((row.seconds - hidden_s) / longest, ColourOf(row.is_wait() ? 7 : 0), row.name);
    if (hidden_s > 0) bar += Segment(hidden_s / longest, kHiddenColour, row.name);
    table += Row("td", cells, BarCell(bar));
  }
  if (!report.profile.has_critical_path || report.profile.overlap_s == 0)
    return Table("Time by op", table);
  return Table("Time by op", table,
               Element("ul", {{"class", "legend"}},
                       LegendEntry(ColourOf(0), "on the critical path") +
                           LegendEntry(kHiddenColour, "hidden behind other ops")));
}

Markup TimeByLayer(const Report& report) {
  struct Layer {
    std::string name;
    double seconds = 0;
    double critical_s = 0;
    std::vector<OpRecord> phases;
  };
  std::vector<Layer> layers;
  for (const OpRecord& row : report.profile.layers) {
    if (row.phase == Phase::kNone) continue;
    const auto found = std::ranges::find(layers, row.name, &Layer::name);
    Layer& layer = found == layers.end() ? layers.emplace_back(Layer{row.name}) : *found;
    layer.seconds += row.seconds;
    layer.critical_s += row.critical_s();
    layer.phases.push_back(row);
  }
  if (layers.empty()) return {};

  const auto colour = [](Phase phase) { return ColourOf(static_cast<int>(phase) - 1); };
  const double longest = std::max(std::ranges::max(layers, {}, &Layer::seconds).seconds, 1e-12);
  const auto known = [&](std::vector<std::string> cells) {
    if (!report.profile.has_critical_path) cells.pop_back();
    return cells;
  };
  Markup table = Row("th", known({"layer", "time,s", "share", "critical"}), Element("th", ""));
  for (const Layer& layer : layers) {
    Markup segments;
    for (const OpRecord& row : layer.phases) {
      segments += Segment(row.seconds / longest, colour(row.phase),
                          fmt::format("{}: {:.3f} s", row.label(), row.seconds));
    }
    table += Row("td",
                 known({layer.name, fmt::format("{:.3f}", layer.seconds),
                        Percent(layer.seconds / report.profile.wall_s),
                        Percent(layer.critical_s / report.profile.wall_s)}),
                 BarCell(segments));
  }
  Markup legend;
  for (const Phase phase : {Phase::kForward, Phase::kBackward, Phase::kUpdate}) {
    legend += LegendEntry(colour(phase), ToString(phase));
  }
  return Table("Time by layer", table, Element("ul", {{"class", "legend"}}, legend));
}

Markup Roofline(const Report& report) {
  if (!report.peaks) return {};
  Chart chart{.title = "Roofline (a dot's area is its time)",
              .x_label = "FLOPs for a byte",
              .y_label = "GFLOP/s",
              .is_logarithmic = true};
  const Peaks& peaks = *report.peaks;
  double least = 0.1;
  double most = 10 * peaks.flops_per_s / peaks.memory_bytes_per_s;
  constexpr int kMostOps = 7;  // that have a colour of their own
  for (const OpRecord& op : report.profile.ops) {
    if (op.flops < 1 || op.bytes < 1 || op.seconds < 1e-9 || chart.series.size() == kMostOps)
      continue;
    const double share = std::min(op.seconds / report.profile.wall_s, 1.0);
    const ChartPoint point{op.flops / op.bytes, op.flops / op.seconds / 1e9,
                           fmt::format("{}: {}, {} of the time", op.name,
                                       WithPrefix(op.flops / op.seconds, "FLOP/s"), Percent(share)),
                           std::max(16 * std::sqrt(share), 2.5)};
    least = std::min(least, point.x);
    most = std::max(most, point.x);
    chart.series.push_back({op.name, Style::kDots, static_cast<int>(chart.series.size()), {point}});
  }
  const auto roof = [&](std::string name, Style style, double byte_rate) {
    Series series{std::move(name), style, kMostOps};
    for (const double x : {least, std::clamp(peaks.flops_per_s / byte_rate, least, most), most}) {
      series.points.push_back({x, std::min(peaks.flops_per_s, x * byte_rate) / 1e9, "", 0});
    }
    return series;
  };
  chart.series.insert(chart.series.begin(),
                      {roof("the limit from memory", Style::kGuide, peaks.memory_bytes_per_s),
                       roof("from cache (dashed)", Style::kDashed, peaks.cache_bytes_per_s)});
  return Draw(chart);
}

Markup RunSection(const Run& run) {
  const Report& report = run.total;
  Markup summary;
  for (const std::string& line : Summary(report)) summary += Markup(line) + Markup::Raw("<br>");
  Markup section = Element("h2", run.name) + Element("p", summary);
  for (const std::string& note : report.notes) section += Element("p", note);
  for (const Finding& finding : Verdict(report)) {
    section += Element("p", {{"class", "verdict"}}, finding.sentence);
  }
  return Element("section",
                 section + TimeByOp(report) +
                     Element("div", {{"class", "pair"}}, TimeByLayer(report) + Roofline(report)));
}

Markup ComparisonSection(const Run& first, const Run& second) {
  const std::vector<Difference> differences = Compare(first.total, second.total, RowsBy::kOp);
  Markup table = Row("th", kDifferenceHeading);
  for (const Difference& difference : differences) table += Row("td", difference.Cells());
  const std::string change = DescribeChange(first.total, second.total, RowsBy::kOp);
  return Element("section",
                 Element("h2", fmt::format("{} (first) and {} (second)", first.name, second.name)) +
                     Element("p", {{"class", "verdict"}}, change) + Table("Op by op", table));
}

}  // namespace

std::string FormatPage(std::span<const Run> runs) {
  Markup body = Element("h1", "Where the time went") + ByIteration(runs);
  for (const Run& run : runs) body += RunSection(run);
  for (const Run& run : runs.subspan(1)) body += ComparisonSection(runs.front(), run);
  body += Element("p", Element("small", fmt::format("Made by doppio {}.", kVersion)));
  const Markup head =
      Markup::Raw(std::string(kHead)) + Element("title", "doppio: " + runs.front().name);
  return "<!doctype html>\n" +
         Element("html", {{"lang", "en"}}, Element("head", head) + Element("body", body)).source() +
         "\n";
}

}  // namespace doppio
