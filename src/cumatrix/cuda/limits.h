#pragma once

#include <cuda_runtime.h>

#include "cumatrix/gpu-limits.h"

namespace doppio {

/// Of the current card, with the code that the build has for it. Throws if it has none.
GpuLimits LimitsOfCard(const cudaDeviceProp& properties);

}  // namespace doppio
