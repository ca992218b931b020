#include <cstdint>

#include "cumatrix/cuda/delay.h"
#include "cumatrix/cuda/stamps.cuh"
#include "cumatrix/cuda/turns.cuh"

namespace doppio {
namespace {

__global__ void DelayKernel(Stamps stamps, uint64_t nanoseconds) {
  const Stamper stamper(stamps);
  TakeTurn();
  const uint64_t end = Nanoseconds() + nanoseconds;
  while (Nanoseconds() < end) {
  }
}

}  // namespace

void QueueDelay(CudaStream& stream, double seconds) {
  stream.Launch(DelayKernel, LaunchShape{.start = Start::kEarly},
                static_cast<uint64_t>(1e9 * seconds));
}

}  // namespace doppio
