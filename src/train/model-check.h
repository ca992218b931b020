#pragma once

#include "criterion/objective.h"
#include "nnet/nnet.h"
#include "train/trainer-options.h"

namespace doppio {

/// Throws if the model can't be trained with these options, and warns if its gradient won't be the
/// true one.
void CheckModel(const Nnet& nnet, const TrainerOptions& options);

Objective ObjectiveFor(const TrainerOptions& options, const Nnet& nnet);

}  // namespace doppio
