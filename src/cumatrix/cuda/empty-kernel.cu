#include "cumatrix/cuda/empty-kernel.h"

namespace doppio {
namespace {

__global__ void EmptyKernel() {}

}  // namespace

void LaunchEmptyKernel(CudaStream& stream) { stream.Launch(EmptyKernel, 1, 1); }

}  // namespace doppio
