// Lines and dots on two axes, as SVG with a legend.
#pragma once

#include <string>
#include <vector>

#include "report/markup.h"

namespace doppio {

struct ChartPoint {
  double x;
  double y;
  std::string tip;  // shown under the pointer
  double radius = 3;
};

struct Series {
  enum class Style { kLine, kDashed, kGuide, kDots };

  std::string name;
  Style style;
  int colour;  // see ColourOf
  std::vector<ChartPoint> points;
};

struct Chart {
  std::string title;
  std::string x_label;
  std::string y_label;
  bool is_logarithmic = false;  // both axes, which then need positive values
  bool starts_at_zero = false;  // the y axis
  std::vector<Series> series;
};

/// Any index gives one of a few colours that people with colour blindness can tell apart.
std::string_view ColourOf(int index);
Markup LegendEntry(std::string_view colour, const Markup& name);

/// Nothing if no series has a point.
Markup Draw(const Chart& chart);

}  // namespace doppio
