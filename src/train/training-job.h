// All that a trainer's main does after it has parsed its command line.
#pragma once

#include <span>
#include <string>

#include "train/trainer-options.h"

namespace doppio {

/// `arguments` are the features, the targets, the model and, unless cross-validating, where to
/// write the new model. What is automatic in `options` is settled.
void RunTrainingJob(TrainerOptions& options, std::span<const std::string> arguments);

}  // namespace doppio
