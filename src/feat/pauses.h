// Pauses, found by energy alone.
#pragma once

#include <vector>

#include "matrix/matrix.h"

namespace doppio {

/// Whether each frame of one utterance's log mel features lies in a long quiet stretch. Quiet is
/// measured between the utterance's own background and its speech, so its volume doesn't matter.
std::vector<bool> FindPauses(ConstMatrixView log_mel);

}  // namespace doppio
