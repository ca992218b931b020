#include <cstdlib>

#include "base/scope-exit.h"
#include "cumatrix/cuda/stamps.cuh"

namespace doppio {
namespace {

__global__ void StampKernel(Stamps stamps) { const Stamper stamper(stamps); }

}  // namespace

void CudaStream::RunForeign(const std::function<void()>& queue_work) {
  const ScopeExit restore_log([this, log = std::exchange(log_, nullptr)] { log_ = log; });
  static const int knob = std::getenv("STAMP_SHARED") ? std::atoi(std::getenv("STAMP_SHARED")) : 0;
  if (stamps_.begin != nullptr)
    Launch(StampKernel, {.shared_bytes = knob, .start = Start::kAfterLast});
  queue_work();
  if (stamps_.end == nullptr) return;
  Launch(StampKernel, {.start = Start::kPromptly});
  ++foreign_runs_;
}

}  // namespace doppio
