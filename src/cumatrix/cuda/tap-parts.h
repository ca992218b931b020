#pragma once

#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/ops/tap-products.h"

namespace doppio {

/// For cards without clusters.
void RunInParts(CudaStream& stream, const TapProducts& op);

}  // namespace doppio
