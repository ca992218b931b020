// Public header. Checks, times and dispatches every op, on the CPU or the GPU.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "cumatrix/buffer.h"
#include "cumatrix/config.h"
#include "cumatrix/device-options.h"
#include "cumatrix/nvtx-range.h"
#include "profile/report.h"

namespace doppio {

class CudaStream;
class Event;
class OpTimer;
class RecordedStep;
class Timeline;
struct GpuLimits;
struct KernelOfOp;

/// An op is a struct of views and scalars. It neither allocates nor waits for the device.
template <typename Op>
concept Operation = requires(const Op& op, CudaStream& stream) {
  { op.name() } -> std::convertible_to<std::string_view>;
  { op.Cost() } -> std::same_as<OpCost>;
  op.Check();
  op.RunCpu();
  op.RunCuda(stream);
};

/// Runs recorded ops, as many times as it is told.
class Recording {
 public:
  Recording() = default;
  explicit Recording(std::function<void(int times)> replay) : replay_(std::move(replay)) {}

  explicit operator bool() const { return replay_ != nullptr; }
  /// A GPU takes several short replays in one launch, if it gets them in one call.
  void operator()(int times = 1) const { replay_(times); }

 private:
  std::function<void(int times)> replay_;
};

/// A CPU or a GPU with its queue of ops and their profile. Ops take effect in the order given; on
/// a GPU, Run() returns before they have. Use a device on the thread that made it.
class Device {
 public:
  explicit Device(const DeviceOptions& options = {});
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  std::string name() const;
  bool is_gpu() const { return cuda_stream_ != nullptr; }
  Precision precision() const;
  ProfileMode profile_mode() const;
  /// 0 on a GPU.
  int threads() const;

  /// Checks, times and runs an op.
  template <Operation Op>
  void Run(const Op& op) {
    InContext(op.name(), [&] { op.Check(); });
    BeginOp(op.name(), op.Cost());
    {
      const NvtxRange range(op.name());
      if constexpr (kBuiltWithCuda) {
        if (is_gpu()) op.RunCuda(*cuda_stream_);
      }
      if (!is_gpu()) op.RunCpu();
    }
    EndOp();
  }

  /// Returns a function that runs `body`'s ops. A GPU replays them as a CUDA graph, and calls
  /// `body` only to record one; the CPU calls it every time. So `body` must do nothing but run ops,
  /// with the same arguments whenever it is called. What it refers to, and the device, must outlive
  /// the result. With `in_lockstep`, which graph runs when depends on no clock: NCCL needs that.
  Recording Record(std::function<void()> body, bool in_lockstep = false);

  /// In a recording on a GPU, `body`'s ops start after those given so far and may run beside
  /// later ones, until Join() or the end of the recording. Elsewhere they simply run in turn.
  void Beside(const std::function<void()>& body);
  void Join();

  /// Outside a recording on a GPU, `early`'s ops run beside those given so far, and `then`'s after
  /// both. `early` waits only for the `then` of the call before, so the two can share a buffer that
  /// no other op uses. Elsewhere they simply run in turn.
  void Ahead(const std::function<void()>& early, const std::function<void()>& then);

  /// Runs `body`, which waits for input and runs no op, and charges the time that this leaves the
  /// device idle to "waiting for data".
  void WaitForData(const std::function<void()>& body);

  /// The same for other work of the host's, which gets a row called `name`. That counts as busy
  /// time unless the name is in parentheses.
  void WaitForHost(std::string_view name, const std::function<void()>& body);

  /// Waits for all ops and runs `body`. Its time, with that of its ops, gets a row called `name`.
  void PauseFor(std::string_view name, const std::function<void()>& body);

  /// Waits for all ops.
  void Synchronize();

  /// Waits for all ops, and returns the profile since the last call or the device's start.
  Profile TakeProfile();

  /// The same, with a title and the device's name, ready for FormatTable() or FormatJson().
  Report TakeReport(std::string title);

  /// Runs `body`, whose ops and memory no profile or timeline will show.
  void WithoutProfile(const std::function<void()>& body);

  /// Adds a sentence to every later report, once.
  void Note(const std::string& sentence);

  /// Any thread may ask for Memory::kHost.
  Buffer Allocate(Memory memory, size_t bytes);

  // Internal from here on.

  /// Whether Device({.use_gpu = "yes", .gpu_id = gpu_id}) would find its card free. This opens it.
  static bool HasGpu(int gpu_id = -1);

  GpuLimits gpu_limits() const;
  /// Whether it multiplies bfloat16 faster than floats.
  bool has_fast_bf16() const;
  /// By which NVML knows the card; empty on the CPU.
  std::string pci_bus_id() const;

  /// From now on, every op that is timed also goes into timeline(), which is null before.
  void StartTimeline();
  Timeline* timeline() const;

  /// From now on, our own kernels are described in the timeline and kept for TakeKernels().
  void WatchKernels();
  /// Those that were launched or recorded since the last call.
  std::vector<KernelOfOp> TakeKernels();

  /// The share of the time that a GPU gives to other processes while we have work for it. Waits for
  /// all ops and then watches for 5 ms, or for 20 ms if there are others.
  double MeasureAwayShare();

 private:
  friend class Fence;
  friend class InLayer;

  void BeginOp(std::string_view name, OpCost cost);
  void EndOp();
  void SettleRecordings(bool only_dropped);
  void SwitchTo(int stream);
  void Order(int signaller, int waiter);

  std::shared_ptr<Backend> backend_;
  std::unique_ptr<OpTimer> timer_;
  std::vector<std::shared_ptr<RecordedStep>> recordings_;
  std::vector<std::string> notes_;
  CudaStream* cuda_stream_ = nullptr;  // stream_, on a GPU
  int stream_ = 0;
  int forks_ = 0;  // calls of Beside() since the last Join()
  int64_t peak_bytes_ = 0;
  bool is_capturing_ = false;
  bool is_waiting_ = false;
};

/// While it lives, the device's ops count towards this phase of this layer (Profile::layers).
class InLayer {
 public:
  InLayer(Device& device, std::string_view layer, Phase phase);
  ~InLayer();
  InLayer(const InLayer&) = delete;
  InLayer& operator=(const InLayer&) = delete;

 private:
  OpTimer& timer_;
  int place_before_;
  NvtxRange range_;
};

/// Lets the host wait for the ops given before Set(), while later ones keep the device busy.
class Fence {
 public:
  explicit Fence(Device& device);
  ~Fence();

  void Set();
  void Wait() const;

 private:
  std::unique_ptr<Event> event_;
};

}  // namespace doppio
