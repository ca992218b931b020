// What the mains of Kaldi's two sequence trainers share.
#pragma once

#include <string>
#include <string_view>

#include "criterion/priors.h"
#include "train/trainer-options.h"

namespace doppio {

class SequenceTraining {
 public:
  /// Adds the flags that both have. `criterion` is "mmi" or "mpe".
  SequenceTraining(std::string_view criterion, CommandLine& command_line);

  /// For a trainer's own flags.
  LatticeLossOptions& lattice() { return options_.lattice; }

  /// The model, the transition model, the features, the lattices, the alignments, and perhaps where
  /// to write the new model.
  void Run(const std::vector<std::string>& arguments);

 private:
  TrainerOptions options_;
  std::string counts_;
  float prior_scale_ = 1;
  float prior_floor_ = kUsualPriorFloor;
};

}  // namespace doppio
