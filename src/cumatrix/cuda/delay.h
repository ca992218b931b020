#pragma once

#include "cumatrix/cuda/cuda-stream.h"

namespace doppio {

/// Queues a kernel that only lets so much time pass.
void QueueDelay(CudaStream& stream, double seconds);

}  // namespace doppio
