#include "cumatrix/cuda/cuda-backend.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <vector>

#include "base/log.h"
#include "base/scope-exit.h"
#include "cumatrix/cuda/away-share.h"
#include "cumatrix/cuda/clock.h"
#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/cuda/delay.h"
#include "cumatrix/cuda/limits.h"
#include "cumatrix/gpu-limits.h"
#include "cumatrix/nvtx-range.h"
#include "profile/card-readings.h"
#include "profile/kernel-facts.h"

namespace doppio {
namespace {

/// Of `seconds(i)` for i below `count`.
double Median(int count, const std::function<double(int)>& seconds) {
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i) values[i] = seconds(i);
  std::ranges::sort(values);
  return values[count / 2];
}

/// Of the side streams; the main one is a step more urgent, since the next layer waits for it.
int SidePriority(bool is_high) {
  int least = 0;
  int greatest = 0;  // the lowest number
  CheckCuda(cudaDeviceGetStreamPriorityRange(&least, &greatest), "making a stream");
  return is_high ? greatest + 1 : least;
}

class CudaGraph final : public CapturedGraph {
 public:
  CudaGraph(cudaGraph_t graph, cudaStream_t stream) : stream_(stream) {
    cudaGraphExec_t executable = nullptr;
    CheckCuda(cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagUseNodePriority),
              "building a graph");
    executable_.reset(executable);
    CheckCuda(cudaGraphUpload(executable, stream), "building a graph");
  }

  void Launch() override {
    const NvtxRange range("step");
    CheckCuda(cudaGraphLaunch(executable_.get(), stream_), "launching a graph");
  }

 private:
  cudaStream_t stream_;
  CudaHandle<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

class CudaBackend final : public Backend {
 public:
  CudaBackend(int card, const cudaDeviceProp& properties, Precision precision,
              const GpuRequest& request)
      : card_(card),
        name_(properties.name),
        precision_(precision),
        limits_(LimitsOfCard(properties)),
        memory_limit_(request.memory_limit) {
    const int priority = SidePriority(request.has_priority);
    for (int i = 0; i < kStreamCount; ++i) {
      streams_.emplace_back(limits_, priority, /*is_main=*/i == kMainStream,
                            precision == Precision::kTf32);
    }
    timer_cost_ = MeasureTimerCost();
  }

  std::string name() const override { return name_; }
  Precision precision() const override { return precision_; }
  GpuLimits gpu_limits() const override { return limits_; }
  CudaStream* cuda_stream(int stream) override { return &streams_[stream]; }
  std::string pci_bus_id() const override { return PciBusId(card_); }
  double MeasureAwayShare() override { return WatchAwayShare(streams_[kMainStream]); }

  void LogLaunchesTo(std::vector<KernelFacts>* log) override {
    for (CudaStream& stream : streams_) stream.LogLaunchesTo(log);
  }

  void* Allocate(Memory memory, size_t bytes) override {
    const std::scoped_lock lock(capture_mutex_);
    CheckCuda(cudaSetDevice(card_), "being selected");  // each thread has a card of its own
    const bool on_host = memory == Memory::kHost;
    if (!on_host) memory_limit_.Check(allocated_bytes, bytes);
    void* data = nullptr;
    const cudaError_t status = on_host ? cudaMallocHost(&data, bytes) : cudaMalloc(&data, bytes);
    if (!on_host && status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      memory_limit_.FailAsFull(allocated_bytes, bytes);
    }
    CheckCuda(status, fmt::format("allocating {:.1f} MB of {} memory", 1e-6 * bytes,
                                  on_host ? "pinned host" : "its"));
    return data;
  }

  void Free(Memory memory, void* data) noexcept override {
    const std::scoped_lock lock(capture_mutex_);
    memory == Memory::kHost ? cudaFreeHost(data) : cudaFree(data);
  }

  std::unique_ptr<Event> NewEvent() override { return clock_.NewEvent(); }
  std::unique_ptr<Stopwatch> NewStopwatch() override {
    return clock_.NewStopwatch(timer_cost_.stamp_seconds);
  }
  double ReadClock() override { return clock_.Now(); }
  TimerCost timer_cost() const override { return timer_cost_; }

  void Order(int signaller, int waiter) override {
    CheckCuda(cudaEventRecord(order_.get(), streams_[signaller].handle()), "ordering streams");
    CheckCuda(cudaStreamWaitEvent(streams_[waiter].handle(), order_.get()), "ordering streams");
  }

  void Synchronize() override { CheckCuda(cudaStreamSynchronize(main_stream()), "running ops"); }
  void Delay(int stream, double seconds) override { QueueDelay(streams_[stream], seconds); }

  bool is_asynchronous() const override { return true; }

  std::unique_ptr<CapturedGraph> Capture(const std::function<void()>& body) override {
    const std::scoped_lock lock(capture_mutex_);
    // Relaxed, because cuBLAS loads its kernels when it first needs them.
    CheckCuda(cudaStreamBeginCapture(main_stream(), cudaStreamCaptureModeRelaxed), "capturing");
    cudaGraph_t graph = nullptr;
    const ScopeExit release([&] {
      if (graph != nullptr) cudaGraphDestroy(graph);
    });
    cudaError_t status = cudaSuccess;
    {
      const ScopeExit end([&] {
        status = cudaStreamEndCapture(main_stream(), &graph);
        for (CudaStream& stream : streams_) stream.StopStamping();  // if an op threw
      });
      body();
    }
    CheckCuda(status, "capturing");
    return std::make_unique<CudaGraph>(graph, main_stream());
  }

 private:
  cudaStream_t main_stream() const { return streams_[kMainStream].handle(); }

  TimerCost MeasureTimerCost() {
    constexpr int kReadings = 16;
    std::vector<std::unique_ptr<Event>> events(kReadings + 1);
    std::ranges::generate(events, [&] { return clock_.NewEvent(); });
    const std::unique_ptr<Stopwatch> stopwatch = clock_.NewStopwatch(0);
    const std::unique_ptr<CapturedGraph> chain = Capture([&] {
      for (int i = 0; i < kReadings; ++i) {
        stopwatch->Start(kMainStream);
        streams_[kMainStream].RunForeign([] {});
        stopwatch->Stop(kMainStream);
      }
    });
    // Several launches warm the caches, and keep the card busy while the events are queued.
    for (int i = 0; i < 4; ++i) chain->Launch();
    for (const auto& event : events) event->Record(kMainStream);
    stopwatch->Fetch();
    Synchronize();
    const std::vector<StampedParts> stamps = stopwatch->Take();
    // The last two are as measured on Hopper cards.
    return {
        .event_seconds =
            Median(kReadings, [&](int i) { return events[i + 1]->SecondsSince(*events[i]); }),
        .stamp_seconds = Median(kReadings, [&](int i) { return stamps[i].front().ran.seconds(); }),
        .graph_switch_seconds = 3e-4,
        .fetch_seconds = 15e-6};
  }

  int card_;
  std::string name_;
  Precision precision_;
  GpuLimits limits_;
  MemoryLimit memory_limit_;
  std::vector<CudaStream> streams_;
  Clock clock_{streams_};
  EventHandle order_ = MakeEventHandle(cudaEventDisableTiming);
  TimerCost timer_cost_;
  // Freeing memory waits for the card, which would spoil another thread's capture.
  std::recursive_mutex capture_mutex_;
};

}  // namespace

std::string PciBusId(int card) {
  std::array<char, 32> id{};
  if (cudaDeviceGetPCIBusId(id.data(), id.size(), card) != cudaSuccess) cudaGetLastError();
  return id.data();
}

std::shared_ptr<Backend> MakeCudaBackend(int card, const cudaDeviceProp& properties,
                                         Precision precision, const GpuRequest& request) {
  return std::make_shared<CudaBackend>(card, properties, precision, request);
}

}  // namespace doppio
