#include "report/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace doppio {
namespace {

// In the SVG's own units.
constexpr double kWidth = 520;
constexpr double kHeight = 300;
constexpr double kLeft = 64;
constexpr double kRight = kWidth - 20;
constexpr double kTop = 12;
constexpr double kBottom = kHeight - 44;

/// Maps values to positions, between two round numbers that enclose them.
class Axis {
 public:
  /// Linear ticks are at least `least_step` apart.
  Axis(const std::vector<double>& values, bool is_logarithmic, double least_step, double from,
       double to)
      : is_logarithmic_(is_logarithmic), from_(from), to_(to) {
    const double low = Scaled(std::ranges::min(values));
    const double high = Scaled(std::ranges::max(values));
    const double span = high > low ? high - low : std::max(std::abs(high), 1.0);
    step_ = std::max(RoundStep(span / 6), is_logarithmic ? 1 : least_step);
    low_ = std::floor(low / step_) * step_;
    steps_ = static_cast<int>(std::clamp(std::ceil((high - low_) / step_), 1.0, 20.0));
  }

  double Position(double value) const {
    return from_ + (to_ - from_) * (Scaled(value) - low_) / (steps_ * step_);
  }

  std::vector<double> Ticks() const {
    std::vector<double> ticks;
    for (int i = 0; i <= steps_; ++i) {
      ticks.push_back(is_logarithmic_ ? std::pow(10, low_ + i * step_) : low_ + i * step_);
    }
    return ticks;
  }

 private:
  /// The least of 1, 2, 5, 10, 20 ... times a power of ten that is no less than `step`.
  static double RoundStep(double step) {
    const double power = std::pow(10, std::floor(std::log10(step)));
    for (const double factor : {1, 2, 5}) {
      if (factor * power >= step) return factor * power;
    }
    return 10 * power;
  }
  double Scaled(double value) const { return is_logarithmic_ ? std::log10(value) : value; }

  bool is_logarithmic_;
  double from_;
  double to_;
  double step_ = 1;
  double low_ = 0;
  int steps_ = 1;
};

std::string TickLabel(double value) {
  if (std::abs(value) >= 1e6) return fmt::format("{:g}M", value / 1e6);
  return std::abs(value) >= 1e4 ? fmt::format("{:g}k", value / 1e3) : fmt::format("{:g}", value);
}

Markup Label(double x, double y, std::string_view anchor, const Markup& text) {
  return Element("text", {{"x", x}, {"y", y}, {"text-anchor", anchor}}, text);
}

Markup DrawAxes(const Chart& chart, const Axis& across, const Axis& up) {
  const auto rule = [](double x1, double y1, double x2, double y2) {
    return Element("line", {{"class", "rule"}, {"x1", x1}, {"y1", y1}, {"x2", x2}, {"y2", y2}});
  };
  Markup axes;
  for (const double tick : across.Ticks()) {
    const double x = across.Position(tick);
    axes += rule(x, kTop, x, kBottom) + Label(x, kBottom + 16, "middle", TickLabel(tick));
  }
  for (const double tick : up.Ticks()) {
    const double y = up.Position(tick);
    axes += rule(kLeft, y, kRight, y) + Label(kLeft - 6, y + 4, "end", TickLabel(tick));
  }
  return axes + Label((kLeft + kRight) / 2, kHeight - 8, "middle", chart.x_label) +
         Element("g", {{"transform", "rotate(-90)"}},
                 Label(-(kTop + kBottom) / 2, 14, "middle", chart.y_label));
}

Markup DrawSeries(const Series& series, const Axis& across, const Axis& up) {
  const std::string_view colour = ColourOf(series.colour);
  std::string path;
  Markup dots;
  for (const ChartPoint& point : series.points) {
    const double x = across.Position(point.x);
    const double y = up.Position(point.y);
    path += fmt::format("{:.1f},{:.1f} ", x, y);
    dots += Element("circle", {{"cx", x}, {"cy", y}, {"r", point.radius}, {"fill", colour}},
                    Element("title", point.tip));
  }
  if (series.style == Series::Style::kDots) return dots;
  const Markup line = Element(
      "polyline", {{"points", path},
                   {"stroke", colour},
                   {"stroke-dasharray", series.style == Series::Style::kDashed ? "5 4" : "0"}});
  return series.style == Series::Style::kGuide ? line : line + dots;
}

}  // namespace

std::string_view ColourOf(int index) {
  // Okabe and Ito's palette, with a grey for its black.
  constexpr std::array<std::string_view, 8> kColours = {"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                                        "#56b4e9", "#d55e00", "#c9bc1e", "#888888"};
  return kColours[index % kColours.size()];
}

Markup LegendEntry(std::string_view colour, const Markup& name) {
  return Element("li", Element("i", {{"style", fmt::format("background:{}", colour)}}) + name);
}

Markup Draw(const Chart& chart) {
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Series& series : chart.series) {
    for (const ChartPoint& point : series.points) {
      xs.push_back(point.x);
      ys.push_back(point.y);
    }
  }
  if (xs.empty()) return {};
  if (chart.starts_at_zero) ys.push_back(0);
  const Axis across(xs, chart.is_logarithmic, /*least_step=*/1, kLeft, kRight);
  const Axis up(ys, chart.is_logarithmic, /*least_step=*/1e-6, kBottom, kTop);

  Markup drawing = DrawAxes(chart, across, up);
  Markup legend;
  for (const Series& series : chart.series) {
    if (series.points.empty()) continue;
    drawing += DrawSeries(series, across, up);
    legend += LegendEntry(ColourOf(series.colour), series.name);
  }
  return Element("figure", Element("figcaption", chart.title) +
                               Element("svg",
                                       {{"viewBox", fmt::format("0 0 {} {}", kWidth, kHeight)},
                                        {"role", "img"},
                                        {"aria-label", chart.title}},
                                       drawing) +
                               Element("ul", {{"class", "legend"}}, legend));
}

}  // namespace doppio
