// Processes take turns on a whole card, a millisecond or two at a time. A thread that does nothing
// but read the clock sees each turn of another's as a jump. This needs no rights, sees processes in
// other containers, and is not fooled by one that holds a context and does nothing.
#include <cstdint>

#include "cumatrix/cuda/away-share.h"
#include "cumatrix/cuda/stamps.cuh"

namespace doppio {
namespace {

constexpr uint64_t kLeastJumpNs = 50'000;  // far more than the coarsest clock's tick
constexpr uint64_t kGlanceNs = 5'000'000;  // longer than a turn of ours
constexpr uint64_t kWatchNs = 20'000'000;  // several turns each

__device__ float away_share;

__global__ void WatchKernel(Stamps stamps, float* share) {
  const Stamper stamper(stamps);
  const uint64_t start = Nanoseconds();
  uint64_t last = start;
  uint64_t away = 0;
  while (last - start < (away > 0 ? kWatchNs : kGlanceNs)) {
    const uint64_t now = Nanoseconds();
    if (now > last + kLeastJumpNs) away += now - last;
    last = now;
  }
  *share = static_cast<float>(away) / static_cast<float>(last - start);
}

}  // namespace

double WatchAwayShare(CudaStream& stream) {
  constexpr std::string_view kDoing = "watching for other processes";
  void* on_card = nullptr;
  CheckCuda(cudaGetSymbolAddress(&on_card, away_share), kDoing);
  stream.Launch(WatchKernel, {}, static_cast<float*>(on_card));
  float share = 0;
  CheckCuda(
      cudaMemcpyAsync(&share, on_card, sizeof(share), cudaMemcpyDeviceToHost, stream.handle()),
      kDoing);
  CheckCuda(cudaStreamSynchronize(stream.handle()), kDoing);
  return share;
}

}  // namespace doppio
