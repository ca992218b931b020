// The flags that say how several ranks train together.
#pragma once

#include <optional>
#include <string>

#include "base/command-line.h"
#include "ranks/launch.h"

namespace doppio {

struct ParallelOptions {
  static constexpr int kLongestAutomaticBlock = 20;

  std::string mode = "auto";  // or sync, bmuf, average, no
  int sync_steps = 0;         // 0 to suit the data
  float block_momentum = -1;  // -1 for 1 - 1 / ranks
  float timeout_s = 900;

  void Register(CommandLine& command_line);
  void Check() const;

  bool has_blocks() const { return mode == "bmuf" || mode == "average"; }
  int LongestBlock() const { return sync_steps > 0 ? sync_steps : kLongestAutomaticBlock; }
  float MomentumFor(int ranks) const;

  /// The launch that this process is to be a rank of. A single rank needs a mode to be asked for.
  std::optional<Launch> WantedLaunch() const;
};

}  // namespace doppio
