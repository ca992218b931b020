// The rules behind --optimizer=auto and --learn-rate=auto.
#pragma once

#include "nnet/nnet.h"
#include "train/checkpoint/checkpointer.h"
#include "train/trainer-options.h"

namespace doppio {

/// Replaces what is automatic in `options.optimizer`, and logs the choice. A run that resumes keeps
/// the choice that it began with. The subsampling must be chosen already. `checkpoints` may be
/// null.
void ChooseOptimizer(TrainerOptions& options, const Objective& objective, const Nnet& nnet,
                     const Checkpointer* checkpoints);

}  // namespace doppio
