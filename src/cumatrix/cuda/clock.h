// Two ways to read the GPU's clock: events for ops that run alone, and stamps for those in graphs.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/runtime/backend.h"

namespace doppio {

using EventHandle = CudaHandle<cudaEvent_t, cudaEventDestroy>;

EventHandle MakeEventHandle(unsigned flags);

class Clock {
 public:
  /// The streams must outlive this, and this must outlive what it makes.
  explicit Clock(std::vector<CudaStream>& streams) : streams_(streams) {}

  /// One of CUDA's events.
  std::unique_ptr<Event> NewEvent();

  /// `stamp_seconds` is what it reads for foreign work that does nothing.
  std::unique_ptr<Stopwatch> NewStopwatch(double stamp_seconds);

  /// Waits for all ops, and returns the time as a stopwatch gives it.
  double Now();

 private:
  class CudaStopwatch;

  static constexpr size_t kStampsInPage = 1024;

  class PagePool {
   public:
    explicit PagePool(Memory memory) : memory_(memory) {}

    uint64_t* Take();
    void Give(uint64_t* page) { spare_.push_back(page); }

   private:
    void Grow();

    Memory memory_;
    std::vector<std::unique_ptr<void, cudaError_t (*)(void*)>> blocks_;
    std::vector<uint64_t*> spare_;
  };

  double ToSeconds(uint64_t stamp);

  std::vector<CudaStream>& streams_;
  PagePool on_card_{Memory::kDevice};
  PagePool on_host_{Memory::kHost};
  uint64_t epoch_ = 0;  // the first stamp read; a double is too coarse for whole ones
};

}  // namespace doppio
