// Two independent copies of an op, on one stream and on two.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bench/sweep.h"
#include "profile/kernel-facts.h"

namespace doppio {

struct OverlapPoint {
  StepSize size;
  OpRecord pair;  // the work of both, and its time on two streams
  double one_stream_s;
  std::vector<KernelOfOp> kernels;  // those that are ours

  /// From 0, if a second stream gains nothing, to 1, if both take as long as one alone.
  double overlap() const;
};

struct OverlapSweep {
  std::string subject;
  SweptDevice device;
  std::vector<OverlapPoint> points;
};

OverlapPoint MeasureOverlap(Device& device, const Subject& subject, const StepSize& size,
                            double seconds);
OverlapSweep RunOverlapSweep(const std::string& source, const BenchOptions& options);

/// Why the two don't overlap more: one of the words that docs/reference/benchmarks.md lists.
std::string_view WhatStops(const OverlapPoint& point, const Peaks& peaks);

std::string FormatOverlap(const OverlapSweep& sweep);
/// One line, with its newline.
std::string FormatOverlapJson(const OverlapSweep& sweep);

}  // namespace doppio
