// The rule behind --use-gpu=auto. It looks at the model and the batch alone, never at a clock, so
// that a command gives the same result whenever it is run.
#pragma once

#include "cumatrix/device-options.h"
#include "nnet/nnet.h"
#include "train/trainer-options.h"

namespace doppio {

/// The user's, with what follows from the job.
DeviceOptions DeviceOptionsFor(const TrainerOptions& options, const Nnet& nnet);

}  // namespace doppio
