// Two runs side by side. They may differ in length, so times are for one frame.
#pragma once

#include <string>
#include <vector>

#include "report/run.h"

namespace doppio {

struct Difference {
  std::string label;
  double first_s;  // 0 if that run has no such row
  double second_s;

  double change_s() const { return second_s - first_s; }
  /// The label, both times, the change and the ratio, under kDifferenceHeading.
  std::vector<std::string> Cells() const;
};

inline const std::vector<std::string> kDifferenceHeading = {"ns/frame", "first", "second", "change",
                                                            "ratio"};

/// The largest change first, and the total last.
std::vector<Difference> Compare(const Report& first, const Report& second, RowsBy by);

/// Which run is faster, and where most of that comes from.
std::string DescribeChange(const Report& first, const Report& second, RowsBy by);

std::string FormatComparison(const Run& first, const Run& second, RowsBy by);

}  // namespace doppio
