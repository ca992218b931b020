// What a Device needs from the hardware apart from ops: memory, events, streams and graphs.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cumatrix/buffer.h"
#include "cumatrix/cpu/instruction-set.h"
#include "cumatrix/device-options.h"
#include "cumatrix/gpu-limits.h"
#include "cumatrix/runtime/memory-limit.h"
#include "profile/kernel-facts.h"
#include "profile/stamped-op.h"

namespace doppio {

class CudaStream;

/// Streams are numbered. Ops go to the main one unless Device::Beside picks another.
inline constexpr int kMainStream = 0;
inline constexpr int kStreamCount = 4;

/// A point in a stream, for the host to wait for or to time. It can't be part of a graph.
class Event {
 public:
  virtual ~Event() = default;
  virtual void Record(int stream) = 0;
  virtual bool Reached() const = 0;
  virtual void Wait() const = 0;
  /// By the device's clock. Both must have been reached.
  virtual double SecondsSince(const Event& earlier) const = 0;
};

/// An op is timed as a whole, except that each kernel of a foreign op is a part. One that had
/// nothing to do has none.
using StampedParts = std::vector<StampedOp>;

/// Times the ops of one graph, which stamp themselves as they run.
class Stopwatch {
 public:
  virtual ~Stopwatch() = default;
  /// During the capture: what `stream` gets between these two is the next op.
  virtual void Start(int stream) = 0;
  virtual void Stop(int stream) = 0;

  /// After a launch: queues the copy of its stamps to the host. Several may be under way.
  virtual void Fetch() = 0;
  /// The ops of the oldest of those copies, which must be done.
  virtual std::vector<StampedParts> Take() = 0;
};

/// Captured ops, which one call queues on the main stream.
class CapturedGraph {
 public:
  virtual ~CapturedGraph() = default;
  virtual void Launch() = 0;
};

struct TimerCost {
  double event_seconds = 0;         // between two events with nothing between them
  double stamp_seconds = 0;         // of a kernel that only stamps
  double graph_switch_seconds = 0;  // of going from one graph to another and back
  double fetch_seconds = 0;         // of a Stopwatch::Fetch() between two graphs
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  virtual Precision precision() const = 0;
  virtual GpuLimits gpu_limits() const { return {}; }
  /// That run the CPU's ops; 0 on a GPU.
  virtual int threads() const { return 0; }
  virtual bool has_fast_bf16() const { return gpu_limits().architecture >= 80; }
  virtual std::string pci_bus_id() const { return ""; }
  virtual double MeasureAwayShare() { return 0; }
  /// Every launch of a kernel of ours is added to `log`, until this is called with null.
  virtual void LogLaunchesTo(std::vector<KernelFacts>* /*log*/) {}
  /// Null on the CPU.
  virtual CudaStream* cuda_stream(int stream) = 0;

  /// Any thread may call these two for Memory::kHost.
  virtual void* Allocate(Memory memory, size_t bytes) = 0;
  virtual void Free(Memory memory, void* data) noexcept = 0;

  virtual std::unique_ptr<Event> NewEvent() = 0;
  virtual TimerCost timer_cost() const = 0;

  /// What `waiter` gets from now on starts after all that `signaller` has got so far.
  virtual void Order(int signaller, int waiter) = 0;
  virtual void Synchronize() = 0;
  /// Keeps `stream` busy with nothing for so long.
  virtual void Delay(int stream, double seconds) = 0;

  /// Whether ops run later, from a queue. Only then can they be captured.
  virtual bool is_asynchronous() const = 0;
  virtual std::unique_ptr<CapturedGraph> Capture(const std::function<void()>& body) = 0;
  virtual std::unique_ptr<Stopwatch> NewStopwatch() = 0;
  /// Waits for all ops, and returns the time as a stopwatch gives it.
  virtual double ReadClock() { return 0; }

  /// Of Memory::kDevice, counted by the Device and its buffers.
  int64_t allocated_bytes = 0;
};

std::shared_ptr<Backend> OpenCpu(int threads, InstructionSet instructions,
                                 std::optional<Precision> precision);

/// A back end, or the reason why there is none.
struct GpuOrReason {
  std::shared_ptr<Backend> gpu;
  std::string reason;
  bool has_card = false;  // so the user will be surprised to get the CPU
};

struct GpuRequest {
  std::optional<Precision> precision;
  bool waits = false;       // tries again while all cards are taken
  std::optional<int> card;  // or else the freest that has room for us
  int local_rank = -1;      // if it is set, it chooses in place of the freest
  bool has_priority = false;
  MemoryLimit memory_limit;
};

/// Whether NVIDIA's kernel module shows itself to this process.
bool HasNvidiaDevices();

GpuOrReason OpenGpu(const GpuRequest& request);

}  // namespace doppio
