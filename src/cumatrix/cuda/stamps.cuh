// How a kernel times itself. Nothing is put between two kernels, so they overlap as they do
// untimed.
#pragma once

#include <cstdint>

#include "cumatrix/cuda/cuda-stream.h"

namespace doppio {

/// The card's clock, which all multiprocessors share.
__device__ inline uint64_t Nanoseconds() {
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// Every kernel makes one first. The first block stamps the beginning, and the last to end the end.
class Stamper {
 public:
  __device__ explicit Stamper(Stamps stamps) : end_(stamps.end) {
    if (stamps.begin != nullptr && IsFirst(threadIdx) && IsFirst(blockIdx))
      *stamps.begin = Nanoseconds();
  }
  __device__ ~Stamper() {
    // The clock only rises, so the stamp of an earlier launch needs no clearing.
    if (end_ != nullptr && IsFirst(threadIdx))
      atomicMax(reinterpret_cast<unsigned long long*>(end_), Nanoseconds());
  }
  Stamper(const Stamper&) = delete;
  Stamper& operator=(const Stamper&) = delete;

 private:
  __device__ static bool IsFirst(uint3 index) { return (index.x | index.y | index.z) == 0; }

  uint64_t* end_;
};

}  // namespace doppio
