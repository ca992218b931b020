// What a sustained load shows, as text and as JSON.
#pragma once

#include <optional>
#include <string>

#include "bench/load.h"

namespace doppio {

/// Values for --warn-temperature and --warn-power that a healthy card stays under.
struct Thresholds {
  std::optional<double> celsius;
  std::optional<double> watts;
  bool has_settled = false;  // the temperature had stopped rising
};

Thresholds ThresholdsAfter(const Load& load);

std::string FormatLoad(const Load& load);
/// One line, with its newline. docs/reference/benchmarks.md describes the format.
std::string FormatLoadJson(const Load& load);

}  // namespace doppio
