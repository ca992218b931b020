// Public header.
#pragma once

/// Marks a function that serves both the CPU's loops and the GPU's kernels.
#ifdef __CUDACC__
#define DOPPIO_HOST_DEVICE __host__ __device__
#else
#define DOPPIO_HOST_DEVICE
#endif
