// What an op's RunCuda() gets.
#pragma once

#include <cuda_runtime.h>

#include <array>

#include "base/integers.h"
#include "cumatrix/cuda/cublas.h"
#include "cumatrix/cuda/cuda-check.h"
#include "cumatrix/cuda/describe-kernel.h"

namespace doppio {

inline constexpr int kWarpSize = 32;

class CudaStream {
 public:
  /// The blocks of a stream with a lower number for its priority are scheduled first.
  CudaStream(int priority, bool allow_tf32)
      : stream_(Create(priority)), cublas_(stream_.get(), allow_tf32) {}

  cudaStream_t handle() const { return stream_.get(); }
  const Cublas& cublas() const { return cublas_; }
  void LogLaunchesTo(std::vector<KernelFacts>* log) { log_ = log; }

  /// Queues a kernel, unless its grid is empty.
  template <typename... Parameters>
  void Launch(void (*kernel)(Parameters...), dim3 grid, dim3 block,
              std::type_identity_t<Parameters>... arguments) {
    if (grid.x == 0 || grid.y == 0) return;
    std::array<void*, sizeof...(Parameters)> addresses = {static_cast<void*>(&arguments)...};
    CheckCuda(cudaLaunchKernel(reinterpret_cast<const void*>(kernel), grid, block, addresses.data(),
                               0, handle()),
              "launching a kernel");
    if (log_ != nullptr)
      log_->push_back(DescribeKernel(reinterpret_cast<const void*>(kernel), grid, block, 0));
  }

 private:
  static cudaStream_t Create(int priority) {
    cudaStream_t stream = nullptr;
    CheckCuda(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority),
              "making a stream");
    return stream;
  }

  CudaHandle<cudaStream_t, cudaStreamDestroy> stream_;
  Cublas cublas_;
  std::vector<KernelFacts>* log_ = nullptr;
};

}  // namespace doppio
