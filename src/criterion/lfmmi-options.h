#pragma once

#include <string>

#include "base/command-line.h"
#include "base/error.h"

namespace doppio {

struct LfMmiOptions {
  std::string denominator;  // a file
  float leak = 0.1F;
  int tolerance = 5;
  float boost = 0;

  void Register(CommandLine& command_line) {
    command_line.Add("denominator", &denominator,
                     "LF-MMI: the graph from make-denominator, or Kaldi's den.fst");
    command_line.Add("leaky-hmm-coefficient", &leak,
                     "LF-MMI: the probability of a jump to any state of that graph");
    command_line.Add("alignment-tolerance", &tolerance,
                     "LF-MMI: the frames by which a phone may move from its alignment");
    command_line.Add("boost", &boost,
                     "LF-MMI: the margin that right paths must win by in training, for each frame");
  }
  void Check() const {
    constexpr int kLargestTolerance = 1000;
    Require(leak >= 1e-8F && leak <= 1, "--leaky-hmm-coefficient must be from 1e-8 to 1");
    Require(tolerance >= 0 && tolerance <= kLargestTolerance,
            "--alignment-tolerance must be from 0 to {}", kLargestTolerance);
    Require(boost >= 0 && boost <= 1, "--boost must be from 0 to 1");
  }
  bool operator==(const LfMmiOptions&) const = default;
};

}  // namespace doppio
