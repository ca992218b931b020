#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "base/log.h"
#include "base/scope-exit.h"
#include "cumatrix/backend.h"
#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/cuda/empty-kernel.h"

namespace doppio {
namespace {

using EventHandle = CudaHandle<cudaEvent_t, cudaEventDestroy>;
using Streams = std::vector<CudaStream>;

EventHandle MakeEvent(unsigned flags) {
  cudaEvent_t event = nullptr;
  CheckCuda(cudaEventCreateWithFlags(&event, flags), "making an event");
  return EventHandle(event);
}

class CudaEvent final : public Event {
 public:
  CudaEvent(const Streams& streams, const bool& is_capturing)
      : streams_(streams), is_capturing_(is_capturing) {}

  void Record(int stream) override {
    // Without this flag, a captured event only orders nodes and is never stamped.
    const unsigned flags = is_capturing_ ? cudaEventRecordExternal : cudaEventRecordDefault;
    CheckCuda(cudaEventRecordWithFlags(event_.get(), streams_[stream].handle(), flags),
              "recording an event");
  }

  bool Reached() const override {
    const cudaError_t status = cudaEventQuery(event_.get());
    if (status != cudaErrorNotReady) CheckCuda(status, "running ops");
    return status == cudaSuccess;
  }

  void Wait() const override { CheckCuda(cudaEventSynchronize(event_.get()), "running ops"); }

  double SecondsSince(const Event& earlier) const override {
    float milliseconds = 0;
    cudaEvent_t start = static_cast<const CudaEvent&>(earlier).event_.get();
    CheckCuda(cudaEventElapsedTime(&milliseconds, start, event_.get()), "reading its clock");
    return 1e-3 * milliseconds;
  }

 private:
  const Streams& streams_;
  const bool& is_capturing_;
  EventHandle event_ = MakeEvent(cudaEventDefault);
};

class CudaGraph final : public Graph {
 public:
  CudaGraph(cudaGraph_t graph, cudaStream_t stream) : stream_(stream) {
    cudaGraphExec_t executable = nullptr;
    CheckCuda(cudaGraphInstantiate(&executable, graph), "building a graph");
    executable_.reset(executable);
    CheckCuda(cudaGraphUpload(executable, stream), "building a graph");
  }

  void Launch() override {
    CheckCuda(cudaGraphLaunch(executable_.get(), stream_), "launching a graph");
  }

 private:
  cudaStream_t stream_;
  CudaHandle<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

class CudaBackend final : public Backend {
 public:
  CudaBackend(int card, std::string name, Precision precision)
      : card_(card), name_(std::move(name)), precision_(precision) {
    for (int i = 0; i < kStreamCount; ++i) streams_.emplace_back(precision == Precision::kTf32);
    LaunchEmptyKernel(streams_[kMainStream]);  // fails now if the build has no code for the card
  }

  std::string name() const override { return name_; }
  Precision precision() const override { return precision_; }
  CudaStream* cuda_stream(int stream) override { return &streams_[stream]; }

  void* Allocate(Memory memory, size_t bytes) override {
    const std::scoped_lock lock(capture_mutex_);
    CheckCuda(cudaSetDevice(card_), "being selected");  // each thread has a card of its own
    const bool on_host = memory == Memory::kHost;
    void* data = nullptr;
    CheckCuda(on_host ? cudaMallocHost(&data, bytes) : cudaMalloc(&data, bytes),
              fmt::format("allocating {:.1f} MB of {} memory", 1e-6 * bytes,
                          on_host ? "pinned host" : "its"));
    return data;
  }

  void Free(Memory memory, void* data) noexcept override {
    const std::scoped_lock lock(capture_mutex_);
    memory == Memory::kHost ? cudaFreeHost(data) : cudaFree(data);
  }

  std::unique_ptr<Event> NewEvent() override {
    return std::make_unique<CudaEvent>(streams_, is_capturing_);
  }

  // How much slower a chain of kernels gets with an event after each.
  double EventSeconds() override {
    constexpr int kKernels = 32;
    std::vector<std::unique_ptr<Event>> events(kKernels);
    std::ranges::generate(events, [&] { return NewEvent(); });
    const auto time_chain = [&](bool with_events) {
      return LeastSeconds(*Capture([&] {
        for (const auto& event : events) {
          LaunchEmptyKernel(streams_[kMainStream]);
          if (with_events) event->Record(kMainStream);
        }
      }));
    };
    return std::max(0.0, time_chain(true) - time_chain(false)) / kKernels;
  }

  void Order(int signaller, int waiter) override {
    CheckCuda(cudaEventRecord(order_.get(), streams_[signaller].handle()), "ordering streams");
    CheckCuda(cudaStreamWaitEvent(streams_[waiter].handle(), order_.get()), "ordering streams");
  }

  void Synchronize() override { CheckCuda(cudaStreamSynchronize(main_stream()), "running ops"); }

  bool is_asynchronous() const override { return true; }

  std::unique_ptr<Graph> Capture(const std::function<void()>& body) override {
    const std::scoped_lock lock(capture_mutex_);
    // Relaxed, because cuBLAS loads its kernels when it first needs them.
    CheckCuda(cudaStreamBeginCapture(main_stream(), cudaStreamCaptureModeRelaxed), "capturing");
    cudaGraph_t graph = nullptr;
    const ScopeExit release([&] {
      if (graph != nullptr) cudaGraphDestroy(graph);
    });
    cudaError_t status = cudaSuccess;
    {
      is_capturing_ = true;
      const ScopeExit end([&] {
        is_capturing_ = false;
        status = cudaStreamEndCapture(main_stream(), &graph);
      });
      body();
    }
    CheckCuda(status, "capturing");
    return std::make_unique<CudaGraph>(graph, main_stream());
  }

 private:
  cudaStream_t main_stream() const { return streams_[kMainStream].handle(); }

  /// The best of a few launches, queued together so that the host's pace doesn't count.
  double LeastSeconds(Graph& graph) {
    std::vector<std::unique_ptr<Event>> marks;
    for (int i = 0; i < 8; ++i) {
      graph.Launch();
      marks.emplace_back(NewEvent())->Record(kMainStream);
    }
    Synchronize();
    double least = marks[1]->SecondsSince(*marks[0]);
    for (size_t i = 2; i < marks.size(); ++i) {
      least = std::min(least, marks[i]->SecondsSince(*marks[i - 1]));
    }
    return least;
  }

  int card_;
  std::string name_;
  Precision precision_;
  Streams streams_;
  EventHandle order_ = MakeEvent(cudaEventDisableTiming);
  bool is_capturing_ = false;
  // Freeing memory waits for the card, which would spoil another thread's capture.
  std::recursive_mutex capture_mutex_;
};

std::shared_ptr<Backend> OpenCard(int card, std::optional<Precision> precision) {
  cudaDeviceProp properties{};
  CheckCuda(cudaGetDeviceProperties(&properties, card), "describing itself");
  const bool has_bf16 = properties.major >= 8;
  Require(has_bf16 || precision.value_or(Precision::kFp32) == Precision::kFp32,
          "the {} has tensor cores for neither tf32 nor mixed; use --precision=fp32",
          properties.name);
  return std::make_shared<CudaBackend>(
      card, properties.name, precision.value_or(has_bf16 ? Precision::kMixed : Precision::kFp32));
}

}  // namespace

GpuOrReason OpenGpu(std::optional<Precision> precision, bool wait) {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return {.reason = "no NVIDIA driver is installed"};
  }
  int cards = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&cards); status != cudaSuccess) {
    return {.reason = cudaGetErrorString(status)};
  }
  for (bool is_first_try = true;; is_first_try = false) {
    for (int card = 0; card < cards; ++card) {
      // This fails if the card is full, or in exclusive mode and taken.
      if (cudaSetDevice(card) != cudaSuccess) continue;
      cudaGetLastError();
      try {
        return {.gpu = OpenCard(card, precision)};
      } catch (const Error& error) {
        return {.reason = error.what()};
      }
    }
    if (!wait) return {.reason = "every GPU is taken"};
    if (is_first_try) Log("Every GPU is taken; waiting for one");
    std::this_thread::sleep_for(std::chrono::seconds(5));
  }
}

}  // namespace doppio
