// All that rbm-train-cd1-frmshuff does after it has parsed its command line.
#pragma once

#include <span>
#include <string>

#include "train/rbm/rbm-step.h"
#include "train/trainer-options.h"

namespace doppio {

struct RbmJobOptions {
  RbmOptions rbm;
  int iterations = 1;
  /// What concerns targets, SGD or sequences does not apply.
  TrainerOptions trainer{.binary = false,
                         .records_input = false,
                         .reader = {.max_frames = 6000, .counts_every_skip = false},
                         .batching = {.kind = "frames", .minibatch_size = 100},
                         .augmentation = {.frame_subsampling_factor = 1}};

  void Register(CommandLine& command_line);
};

/// `arguments` are the model, the features, and where to write the new model.
void RunRbmJob(const RbmJobOptions& options, std::span<const std::string, 3> arguments);

}  // namespace doppio
