// What a sweep shows, as text and as JSON.
#pragma once

#include <optional>
#include <string>

#include "bench/sweep.h"

namespace doppio {

/// A point against the CPU at the same size: in the same precision if that was timed, and else in
/// the first that was. Each is missing if the sweep lacks that point.
struct SpeedUp {
  std::optional<double> over_one_thread;
  std::optional<double> efficiency;  // that, for each thread
  std::optional<double> over_most_threads;
};

SpeedUp SpeedUpOf(const Sweep& sweep, const SweepPoint& point);

/// The step of least work from which on the best GPU beats the best CPU at every size.
std::optional<SweepPoint> FindCrossover(const Sweep& sweep);

std::string FormatSweep(const Sweep& sweep);
/// One line, with its newline. docs/reference/benchmarks.md describes the format.
std::string FormatSweepJson(const Sweep& sweep);

}  // namespace doppio
