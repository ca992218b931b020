#include "cumatrix/cuda/clock.h"

namespace doppio {
namespace {

__global__ void StampKernel(uint64_t* nanoseconds) {
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  *nanoseconds = now;
}

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(std::vector<CudaStream>& streams) : streams_(streams) {}

  void Record(int stream) override {
    CheckCuda(cudaEventRecord(event_.get(), streams_[stream].handle()), "recording an event");
  }

  bool Reached() const override {
    const cudaError_t status = cudaEventQuery(event_.get());
    if (status != cudaErrorNotReady) CheckCuda(status, "running ops");
    return status == cudaSuccess;
  }

  void Wait() const override { CheckCuda(cudaEventSynchronize(event_.get()), "running ops"); }

  double SecondsSince(const Mark& earlier) const override {
    float milliseconds = 0;
    cudaEvent_t start = static_cast<const CudaEvent&>(earlier).event_.get();
    CheckCuda(cudaEventElapsedTime(&milliseconds, start, event_.get()), "reading its clock");
    return 1e-3 * milliseconds;
  }

 private:
  std::vector<CudaStream>& streams_;
  EventHandle event_ = MakeEventHandle(cudaEventDefault);
};

class Stamp final : public Mark {
 public:
  Stamp(std::vector<CudaStream>& streams, std::vector<uint64_t*>& free_slots)
      : streams_(streams), free_slots_(free_slots), slot_(free_slots.back()) {
    free_slots.pop_back();
  }
  ~Stamp() override { free_slots_.push_back(slot_); }

  void Record(int stream) override {
    streams_[stream].Launch(StampKernel, {.start = Start::kPromptly}, slot_);
  }

  double SecondsSince(const Mark& earlier) const override {
    return 1e-9 * static_cast<int64_t>(*slot_ - *static_cast<const Stamp&>(earlier).slot_);
  }

 private:
  std::vector<CudaStream>& streams_;
  std::vector<uint64_t*>& free_slots_;
  uint64_t* slot_;
};

}  // namespace

EventHandle MakeEventHandle(unsigned flags) {
  cudaEvent_t event = nullptr;
  CheckCuda(cudaEventCreateWithFlags(&event, flags), "making an event");
  return EventHandle(event);
}

std::unique_ptr<Event> Clock::NewEvent() { return std::make_unique<CudaEvent>(streams_); }

std::unique_ptr<Mark> Clock::NewStamp() {
  if (free_slots_.empty()) {
    constexpr int kSlots = 4096;
    void* page = nullptr;
    CheckCuda(cudaMallocHost(&page, kSlots * sizeof(uint64_t)), "allocating time stamps");
    pages_.emplace_back(page);
    for (int i = 0; i < kSlots; ++i) free_slots_.push_back(static_cast<uint64_t*>(page) + i);
  }
  return std::make_unique<Stamp>(streams_, free_slots_);
}

}  // namespace doppio
