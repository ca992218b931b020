// Matrix products without a pause, and what they do to the card.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/sweep.h"
#include "profile/card-state.h"

namespace doppio {

struct LoadInterval {
  double end_s;  // since the start
  double seconds;
  double flops;
  CardState card;  // empty on the CPU
};

struct Load {
  std::string device;
  std::string precision;
  StepSize size;
  std::vector<LoadInterval> intervals;  // at least one
  std::optional<double> limit_celsius;  // at which the card slows itself down
  std::optional<double> limit_watts;
};

/// Lasts for options.seconds, or until SIGINT or SIGTERM.
Load RunLoad(const BenchOptions& options);

}  // namespace doppio
