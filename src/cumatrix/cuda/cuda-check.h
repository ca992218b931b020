#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/error.h"

namespace doppio {

/// CUDA's words for an error, and the cure if it is that this build can't use the card.
std::string Explain(cudaError_t status);

inline void CheckCuda(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // clears the error, unless it has spoilt the context
  Fail("the GPU failed while {}: {}", doing, Explain(status));
}

template <auto kDestroy>
struct CudaDestroyer {
  void operator()(auto* handle) const { kDestroy(handle); }
};

/// Owns a handle of CUDA's, such as CudaHandle<cudaEvent_t, cudaEventDestroy>.
template <typename Handle, auto kDestroy>
using CudaHandle = std::unique_ptr<std::remove_pointer_t<Handle>, CudaDestroyer<kDestroy>>;

}  // namespace doppio
