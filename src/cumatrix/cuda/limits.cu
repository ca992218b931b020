#include "cumatrix/cuda/limits.h"

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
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

/// Lets a card stand in for one with less shared memory.
GpuLimits WithUserLimit(GpuLimits limits) {
  constexpr char kVariable[] = "DOPPIO_GPU_SHARED_KB";
  const char* text = std::getenv(kVariable);
  if (text == nullptr || *text == '\0') return limits;
  const int kilobytes = InContext(kVariable, [&] { return ParseNumber<int>(text); });
  const int least = limits.architecture >= 80 ? 99 : 64;  // of any card that runs this code
  Require(kilobytes >= least, "{}: expected {} or more but found {}", kVariable, least, kilobytes);
  Require(!limits.has_warpgroups, "{} needs a build without Hopper's own code; try CUDA_ARCH=80",
          kVariable);
  limits.shared_bytes = std::min(limits.shared_bytes >> 10, kilobytes) << 10;
  return limits;
}

}  // namespace

GpuLimits LimitsOfCard(const cudaDeviceProp& properties) {
  cudaFuncAttributes probe{};
  CheckCuda(cudaFuncGetAttributes(&probe, ProbeKernel), "loading our kernels");
  return WithUserLimit({.multiprocessors = properties.multiProcessorCount,
                        .shared_bytes = static_cast<int>(properties.sharedMemPerBlockOptin),
                        .architecture = probe.ptxVersion,
                        .has_warpgroups = probe.maxThreadsPerBlock == kBoundWithWarpgroups});
}

}  // namespace doppio
