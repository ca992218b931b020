#pragma once

#include <string>

#include "base/command-line.h"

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
                     "LF-MMI: in training, wrong paths gain so much for each wrong frame");
  }
  bool operator==(const LfMmiOptions&) const = default;
};

}  // namespace doppio
