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

  /// Two stamps for each of kOps ops, on the card and in a copy for the host.
  struct Page {
    static constexpr int kOps = 512;
    static constexpr size_t kStamps = size_t{2} * kOps;
    static constexpr size_t kBytes = kStamps * sizeof(uint64_t);

    uint64_t* on_card;
    uint64_t* on_host;
  };

  Page TakePage();
  void AllocatePages();
  double ToSeconds(uint64_t stamp);

  std::vector<CudaStream>& streams_;
  std::vector<CudaHandle<void*, cudaFree>> card_memory_;
  std::vector<CudaHandle<void*, cudaFreeHost>> host_memory_;
  std::vector<Page> spare_pages_;
  uint64_t epoch_ = 0;  // the first stamp read; a double is too coarse for whole ones
};

}  // namespace doppio
