#pragma once

#include "matrix/matrix.h"

namespace doppio {

/// Whether some part of a sound has a pitch, as vowels have and knocks, clicks and hiss have not.
/// It goes by the normalised autocorrelation.
bool HasVoicing(ConstVectorView samples, int sample_rate);

}  // namespace doppio
