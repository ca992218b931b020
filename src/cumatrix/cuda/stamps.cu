#include "base/scope-exit.h"
#include "cumatrix/cuda/captured-nodes.h"
#include "cumatrix/cuda/stamps.cuh"
#include "cumatrix/nvtx-range.h"

namespace doppio {
namespace {

__global__ void StampKernel(Stamps stamps) { const Stamper stamper(stamps); }

}  // namespace

void* StampKernelHandle() { return reinterpret_cast<void*>(StampKernel); }

void CudaStream::RunForeign(const std::function<void()>& queue_work) {
  // Neither our own log of kernels nor a profiler should take a stamp for the op's work.
  const auto stamp = [&](Start start) {
    const ScopeExit restore_log([this, log = std::exchange(log_, nullptr)] { log_ = log; });
    const NvtxRange range("stamp");
    Launch(StampKernel, LaunchShape{.start = start});
  };
  if (stamps_.begin != nullptr) stamp(Start::kAfterLast);
  queue_work();
  if (stamps_.end == nullptr) return;
  stamp(Start::kPromptly);
  ++foreign_runs_;
}

}  // namespace doppio
