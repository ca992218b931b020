#pragma once

#include <cuda_runtime.h>

#include "profile/kernel-facts.h"

namespace doppio {

/// On the current card. CUDA is asked once for each kernel and shape of block.
KernelFacts DescribeKernel(const void* kernel, dim3 grid, dim3 block, size_t dynamic_shared);

}  // namespace doppio
