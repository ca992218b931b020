// Turns a numerator into the targets that LF-MMI's ops read.
#pragma once

#include "criterion/criterion.h"
#include "fst/numerator.h"

namespace doppio {

/// An aligned phone may be in the outputs that are within `tolerance` frames of the features from
/// it, and a chunk may start and end in any. A numerator without times must be run as a whole.
/// There must be an output for each phone of some path.
PackedTargets PackNumerator(const Numerator& numerator, const OutputFrames& outputs, int tolerance);

}  // namespace doppio
