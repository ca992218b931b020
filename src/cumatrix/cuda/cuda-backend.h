#pragma once

#include <cuda_runtime.h>
#include <memory>
#include <string>

#include "cumatrix/runtime/backend.h"

namespace doppio {

/// Makes no context on the card.
std::string PciBusId(int card);

/// `card` must be the current one.
std::shared_ptr<Backend> MakeCudaBackend(int card, const cudaDeviceProp& properties,
                                         Precision precision, const GpuRequest& request);

}  // namespace doppio
