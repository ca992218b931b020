#pragma once

#include "cumatrix/cuda/cuda-stream.h"

namespace doppio {

/// Launches a kernel that does nothing: the yardstick for what timing costs.
void LaunchEmptyKernel(CudaStream& stream);

}  // namespace doppio
