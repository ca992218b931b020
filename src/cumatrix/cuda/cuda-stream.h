// What an op's RunCuda() gets.
#pragma once

#include <cuda_runtime.h>

#include <array>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "base/integers.h"
#include "cumatrix/cuda/cublas.h"
#include "cumatrix/cuda/cuda-check.h"
#include "cumatrix/cuda/describe-kernel.h"
#include "cumatrix/device-options.h"
#include "cumatrix/gpu-limits.h"
#include "profile/kernel-facts.h"

namespace doppio {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kWholeWarp = 0xffffffff;

/// When a kernel's blocks may start.
enum class Start {
  kAfterLast,  // once the kernel before has ended
  kEarly,      // while that ends; this one must wait for it itself (see turns.cuh)
  kPromptly,   // once that has ended, and before the blocks that other streams have waiting
  kAllAtOnce,  // once that has ended and all of them have room
};

struct LaunchShape {
  dim3 grid;
  dim3 block;
  int shared_bytes = 0;
  int cluster_depth = 1;  // blocks along z that reach each other's shared memory
  Start start = Start::kAfterLast;
};

/// Every kernel's first parameter: where on the card it notes the time (see stamps.cuh), or null.
struct Stamps {
  uint64_t* begin = nullptr;
  uint64_t* end = nullptr;
};

/// What became of an op's stamps.
struct StampUse {
  bool has_work = false;  // or else they are never written
  int foreign_runs = 0;   // each of which they read a little too long
};

/// Blocks with this priority go before all others that are waiting.
int TopPriority();

class CudaStream {
 public:
  /// The blocks of the main stream are scheduled before those of the others of its `priority`.
  CudaStream(const GpuLimits& limits, int priority, bool is_main, bool allow_tf32);

  cudaStream_t handle() const { return stream_.get(); }
  const Cublas& cublas() const { return cublas_; }
  const GpuLimits& limits() const { return limits_; }
  void LogLaunchesTo(std::vector<KernelFacts>* log) { log_ = log; }

  /// Between these two, the first kernel gets `stamps.begin`, and every kernel `stamps.end`.
  void StartStamping(Stamps stamps) { stamps_ = stamps; }
  StampUse StopStamping();

  /// Queues a kernel, unless its grid is empty. In a template, nvcc 12.0 needs the shape's type to
  /// be named.
  template <typename... Parameters>
  void Launch(void (*kernel)(Stamps, Parameters...), const LaunchShape& shape,
              std::type_identity_t<Parameters>... arguments) {
    std::array<void*, 1 + sizeof...(Parameters)> addresses = {&stamps_,
                                                              static_cast<void*>(&arguments)...};
    Submit(reinterpret_cast<const void*>(kernel), shape, addresses.data());
  }

  /// For what CUDA or cuBLAS does for us, which can't stamp itself: if stamps are wanted, it goes
  /// between two kernels that do nothing else.
  void RunForeign(const std::function<void()>& queue_work);

 private:
  void Submit(const void* kernel, const LaunchShape& shape, void** arguments);

  GpuLimits limits_;
  bool can_start_early_;
  CudaHandle<cudaStream_t, cudaStreamDestroy> stream_;
  Cublas cublas_;
  std::vector<KernelFacts>* log_ = nullptr;
  Stamps stamps_;
  int foreign_runs_ = 0;
};

}  // namespace doppio
