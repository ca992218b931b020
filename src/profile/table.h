// The parts of a profile's table, which the HTML page shares.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profile/report.h"

namespace doppio {

/// From the value of --profile-by.
RowsBy ParseRowsBy(std::string_view word);

/// The parts of the table: the sentences above it, its first row, and any other, which may be
/// short.
std::vector<std::string> Summary(const Report& report);
std::vector<std::string> TableHeading(const Report& report, RowsBy by);
std::vector<std::string> TableCells(const OpRecord& row, const Report& report);

}  // namespace doppio
