#pragma once

#include "matrix/matrix.h"

namespace doppio {

/// The whole convolution, of signal.size() + filter.size() - 1 samples. The filter is not empty.
Vector Convolve(ConstVectorView signal, ConstVectorView filter);

}  // namespace doppio
