// Public header. What a GPU's sensors showed during a stretch of work, and what held it back.
#pragma once

#include <optional>
#include <string>

namespace doppio {

struct CardState {
  std::optional<double> peak_celsius;
  std::optional<double> peak_watts;
  std::optional<double> watts;  // this and the next two are means
  std::optional<double> clock_mhz;
  std::optional<double> utilization;
  std::optional<double> joules;        // of the whole card, whoever used it
  std::optional<int> other_processes;  // the most at one time
  double shared_s = 0;                 // lost to the turns of other processes; an estimate
  double throttled_s = 0;              // lost to a lowered clock, at most
  std::string throttled_by;            // "power" or "heat"; empty if it was not
};

}  // namespace doppio
