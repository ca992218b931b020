#include "cumatrix/cuda/limits.h"

#include "cumatrix/cuda/cuda-check.h"
#include "cumatrix/gpu-limits.h"

namespace doppio {
namespace {

// Code for sm_90 and for sm_90a reports the same version, so this kernel's bound tells them apart.
constexpr int kBoundWithWarpgroups = 128;

__global__ void
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
__launch_bounds__(kBoundWithWarpgroups)
#endif
    ProbeKernel() {
}

}  // namespace

GpuLimits LimitsOfCard(const cudaDeviceProp& properties) {
  cudaFuncAttributes probe{};
  CheckCuda(cudaFuncGetAttributes(&probe, ProbeKernel), "loading our kernels");
  return {.multiprocessors = properties.multiProcessorCount,
          .shared_bytes = static_cast<int>(properties.sharedMemPerBlockOptin),
          .architecture = probe.ptxVersion,
          .has_warpgroups = probe.maxThreadsPerBlock == kBoundWithWarpgroups};
}

}  // namespace doppio
