#include "cumatrix/cuda/cuda-stream.h"

#include <algorithm>
#include <vector>

#include "cumatrix/gpu-limits.h"

namespace doppio {
namespace {

cudaStream_t Create(int priority) {
  cudaStream_t stream = nullptr;
  CheckCuda(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority),
            "making a stream");
  return stream;
}

// The allowance only grows, since graphs that need more may still be in use.
void AllowSharedMemory(const void* kernel, int bytes, const GpuLimits& limits) {
  cudaFuncAttributes attributes{};
  CheckCuda(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
  const int64_t total = bytes + static_cast<int64_t>(attributes.sharedSizeBytes);
  Require(total <= limits.shared_bytes,
          "a kernel needs {} bytes of shared memory, but the GPU has {}", total,
          limits.shared_bytes);
  if (bytes <= attributes.maxDynamicSharedSizeBytes) return;
  CheckCuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
            "reserving shared memory");
}

/// Graphs can hold an early start since CUDA 12.3.
bool CanStartEarly(const GpuLimits& limits) {
  int driver = 0;
  CheckCuda(cudaDriverGetVersion(&driver), "describing its driver");
  return limits.architecture >= 90 && std::min(driver, CUDART_VERSION) >= 12030;
}

}  // namespace

int TopPriority() {
  int least = 0;
  int greatest = 0;
  CheckCuda(cudaDeviceGetStreamPriorityRange(&least, &greatest), "describing itself");
  return greatest;
}

CudaStream::CudaStream(const GpuLimits& limits, int priority, bool is_main, bool allow_tf32)
    : limits_(limits),
      can_start_early_(CanStartEarly(limits)),
      stream_(Create(is_main ? priority - 1 : priority)),
      // 32 MB is what cuBLAS's manual advises for Hopper. The other streams seldom use it.
      cublas_(stream_.get(), allow_tf32, /*workspace_bytes=*/(is_main ? 32 : 16) << 20) {}

StampUse CudaStream::StopStamping() {
  return {.has_work = std::exchange(stamps_, {}).begin == nullptr,
          .foreign_runs = std::exchange(foreign_runs_, 0)};
}

void CudaStream::Submit(const void* kernel, const LaunchShape& shape, void** arguments) {
  if (shape.grid.x == 0 || shape.grid.y == 0) return;
  if (shape.shared_bytes > 0) AllowSharedMemory(kernel, shape.shared_bytes, limits_);

  std::vector<cudaLaunchAttribute> attributes;
  const auto add = [&](cudaLaunchAttributeID id) -> cudaLaunchAttributeValue& {
    return attributes.emplace_back(cudaLaunchAttribute{.id = id}).val;
  };
  if (shape.start == Start::kEarly && can_start_early_) {
    cudaLaunchAttributeValue& value = add(cudaLaunchAttributeProgrammaticStreamSerialization);
    value.programmaticStreamSerializationAllowed = 1;
  }
  if (shape.start == Start::kPromptly) add(cudaLaunchAttributePriority).priority = TopPriority();
  if (shape.start == Start::kAllAtOnce) add(cudaLaunchAttributeCooperative).cooperative = 1;
  if (shape.cluster_depth > 1) {
    add(cudaLaunchAttributeClusterDimension).clusterDim = {
        1, 1, static_cast<unsigned>(shape.cluster_depth)};
  }
  const cudaLaunchConfig_t config{.gridDim = shape.grid,
                                  .blockDim = shape.block,
                                  .dynamicSmemBytes = static_cast<size_t>(shape.shared_bytes),
                                  .stream = handle(),
                                  .attrs = attributes.data(),
                                  .numAttrs = static_cast<unsigned>(attributes.size())};
  CheckCuda(cudaLaunchKernelExC(&config, kernel, arguments), "launching a kernel");
  stamps_.begin = nullptr;
  if (log_ != nullptr)
    log_->push_back(DescribeKernel(kernel, shape.grid, shape.block, shape.shared_bytes));
}

}  // namespace doppio
