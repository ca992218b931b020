#include "cumatrix/cuda/describe-kernel.h"

#include <cuda_occupancy.h>

#include <cstdint>
#include <map>
#include <tuple>

#include "base/integers.h"
#include "cumatrix/cuda/cuda-check.h"
#include "profile/kernel-facts.h"

namespace doppio {
namespace {

/// Asking takes up to milliseconds.
const cudaOccDeviceProp& PropertiesOf(int card) {
  thread_local std::map<int, cudaOccDeviceProp> known;
  if (!known.contains(card)) {
    cudaDeviceProp properties{};
    CheckCuda(cudaGetDeviceProperties(&properties, card), "describing itself");
    known.emplace(card, properties);
  }
  return known.at(card);
}

/// Several may run out together. With all the threads that fit, nothing else matters.
std::string_view Scarcest(unsigned factors) {
  if ((factors & OCC_LIMIT_WARPS) != 0) return "threads";
  if ((factors & OCC_LIMIT_SHARED_MEMORY) != 0) return "shared memory";
  if ((factors & OCC_LIMIT_REGISTERS) != 0) return "registers";
  return "block slots";
}

/// All but the grid.
KernelFacts DescribeBlock(int card, const void* kernel, int threads, size_t dynamic_shared) {
  cudaFuncAttributes attributes{};
  CheckCuda(cudaFuncGetAttributes(&attributes, kernel), "describing a kernel");
  KernelFacts facts{.threads = threads,
                    .registers = attributes.numRegs,
                    .shared_bytes = static_cast<int>(attributes.sharedSizeBytes + dynamic_shared)};

  // The toolkit's calculator knows how each architecture rounds, and what limits it.
  const cudaOccDeviceProp& properties = PropertiesOf(card);
  const cudaOccFuncAttributes function(attributes);
  const cudaOccDeviceState state;
  cudaOccResult result{};
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &function, &state, threads,
                                              dynamic_shared) != CUDA_OCC_SUCCESS) {
    return facts;  // a card that is newer than the toolkit
  }
  const int blocks = result.activeBlocksPerMultiprocessor;
  facts.room = blocks * properties.numSms;
  facts.scarcest = Scarcest(result.limitingFactors);
  facts.full_occupancy = static_cast<double>(blocks * RoundUp(threads, properties.warpSize)) /
                         properties.maxThreadsPerMultiprocessor;
  return facts;
}

}  // namespace

KernelFacts DescribeKernel(const void* kernel, dim3 grid, dim3 block, size_t dynamic_shared) {
  int card = 0;
  CheckCuda(cudaGetDevice(&card), "describing a kernel");
  const int threads = static_cast<int>(block.x * block.y * block.z);
  const std::tuple key(card, reinterpret_cast<uintptr_t>(kernel), threads, dynamic_shared);
  thread_local std::map<std::tuple<int, uintptr_t, int, size_t>, KernelFacts> known;
  if (!known.contains(key))
    known.emplace(key, DescribeBlock(card, kernel, threads, dynamic_shared));

  KernelFacts facts = known.at(key);
  facts.grid = {static_cast<int>(grid.x), static_cast<int>(grid.y), static_cast<int>(grid.z)};
  return facts;
}

}  // namespace doppio
