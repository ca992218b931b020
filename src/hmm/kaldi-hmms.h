// Between an HmmSet and Kaldi's tree and TransitionModel.
#pragma once

#include <string_view>

#include "hmm/hmm-set.h"
#include "hmm/transition-model.h"

namespace doppio {

/// Phone p becomes Kaldi's p + 1. There is a tuple for each state in each context.
TransitionModel TransitionModelOf(const HmmSet& hmms);

/// `phones` is Kaldi's phones.txt, whose phone 1 is silence. A transition gets the mean of its
/// probabilities over all contexts.
HmmSet ReadKaldiHmms(std::string_view tree, std::string_view model, std::string_view phones);

}  // namespace doppio
