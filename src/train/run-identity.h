// What must stay the same for a checkpoint to belong to a run, apart from the data.
#pragma once

#include <string>
#include <vector>

#include "base/command-line.h"
#include "cumatrix/device.h"
#include "io/state-exchange.h"
#include "nnet/nnet.h"

namespace doppio {

class RunIdentity {
 public:
  /// The models must be as they were read.
  RunIdentity(const CommandLine& command_line, const Nnet& nnet, const Nnet& transform,
              const Device& device, bool fuses, int ranks);

  /// The checksums, and the options that are not as usual.
  std::string Describe() const;

  /// Restoring changes nothing. It throws with all that differs, and warns of what only changes the
  /// rounding.
  void Exchange(const StateExchange& state) const;

 private:
  std::vector<OptionValue> options_;
  uint64_t model_;  // checksums
  uint64_t transform_;
  int ranks_;
  std::string arithmetic_;
};

}  // namespace doppio
