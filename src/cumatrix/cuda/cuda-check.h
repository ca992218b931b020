#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "base/error.h"

namespace doppio {

inline void CheckCuda(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // clears the error, unless it has spoilt the context
  Fail("the GPU failed while {}: {}", doing, cudaGetErrorString(status));
}

template <auto kDestroy>
struct CudaDestroyer {
  void operator()(auto* handle) const { kDestroy(handle); }
};

/// Owns a handle of CUDA's, such as CudaHandle<cudaEvent_t, cudaEventDestroy>.
template <typename Handle, auto kDestroy>
using CudaHandle = std::unique_ptr<std::remove_pointer_t<Handle>, CudaDestroyer<kDestroy>>;

}  // namespace doppio
