// Numbers as reports show them.
#pragma once

#include <string>
#include <string_view>

#include "profile/roofline.h"

namespace doppio {

/// At least three significant digits down to 0.1, without an exponent.
std::string Rounded(double value);

/// 0.123 as "12%".
std::string Percent(double share);

/// In percent, after a * if it is of the cache's peak.
std::string ShareOfPeak(const Standing& standing);

/// 1.5e6 and "B" as "1.50 MB".
std::string WithPrefix(double amount, std::string_view unit);

}  // namespace doppio
