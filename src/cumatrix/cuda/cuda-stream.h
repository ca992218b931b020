// What an op's RunCuda() gets.
#pragma once

#include <cuda_runtime.h>

#include <array>
#include <vector>

#include "base/integers.h"
#include "cumatrix/cuda/cublas.h"
#include "cumatrix/cuda/cuda-check.h"
#include "cumatrix/cuda/describe-kernel.h"
#include "cumatrix/device.h"

namespace doppio {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kWholeWarp = 0xffffffff;

/// When a kernel's blocks may start.
enum class Start {
  kEarly,      // while the kernel before ends; this one waits for it itself (see turns.cuh)
  kAfterLast,  // once that has ended
  kPromptly,   // once that has ended, and before the blocks that other streams have waiting
  kAllAtOnce,  // once that has ended and all of them have room
};

struct LaunchShape {
  dim3 grid;
  dim3 block;
  int shared_bytes = 0;
  int cluster_depth = 1;  // blocks along z that reach each other's shared memory
  Start start = Start::kEarly;
};

class CudaStream {
 public:
  /// The blocks of the main stream are scheduled before those of the others of its `priority`.
  CudaStream(const GpuLimits& limits, int priority, bool is_main, bool allow_tf32);

  cudaStream_t handle() const { return stream_.get(); }
  const Cublas& cublas() const { return cublas_; }
  const GpuLimits& limits() const { return limits_; }
  void LogLaunchesTo(std::vector<KernelFacts>* log) { log_ = log; }

  /// Queues a kernel, unless its grid is empty.
  template <typename... Parameters>
  void Launch(void (*kernel)(Parameters...), const LaunchShape& shape,
              std::type_identity_t<Parameters>... arguments) {
    std::array<void*, sizeof...(Parameters)> addresses = {static_cast<void*>(&arguments)...};
    Submit(reinterpret_cast<const void*>(kernel), shape, addresses.data());
  }

 private:
  void Submit(const void* kernel, const LaunchShape& shape, void** arguments);

  GpuLimits limits_;
  bool can_start_early_;
  CudaHandle<cudaStream_t, cudaStreamDestroy> stream_;
  Cublas cublas_;
  std::vector<KernelFacts>* log_ = nullptr;
};

}  // namespace doppio
