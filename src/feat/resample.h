// Public header.
#pragma once

#include "matrix/matrix.h"

namespace doppio {

/// Changes the sample rate (in Hz) by band-limited interpolation. The first sample keeps its time,
/// the signal is zero beyond its ends, and the result has ceil(size * to / from) samples.
Vector Resample(ConstVectorView signal, int from, int to);

}  // namespace doppio
