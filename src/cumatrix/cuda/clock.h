// Two ways to read the GPU's clock at a point in a stream.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "cumatrix/backend.h"
#include "cumatrix/cuda/cuda-stream.h"

namespace doppio {

using EventHandle = CudaHandle<cudaEvent_t, cudaEventDestroy>;

EventHandle MakeEventHandle(unsigned flags);

class Clock {
 public:
  /// The streams must outlive this, and this must outlive its events.
  explicit Clock(std::vector<CudaStream>& streams) : streams_(streams) {}

  /// One of CUDA's events.
  std::unique_ptr<Event> NewEvent();

  /// For graphs: a kernel of one thread that writes the time to the host. There CUDA's events cost
  /// twice as much, and more again where streams fork.
  std::unique_ptr<Mark> NewStamp();

 private:
  std::vector<CudaStream>& streams_;
  std::vector<CudaHandle<void*, cudaFreeHost>> pages_;
  std::vector<uint64_t*> free_slots_;
};

}  // namespace doppio
