// The CPU runs each op before Run() returns, so it has nothing to order or wait for.
#include <chrono>
#include <cstdlib>

#include "base/cores.h"
#include "base/error.h"
#include "base/text.h"
#include "cumatrix/cpu/aligned-floats.h"
#include "cumatrix/cpu/threads.h"
#include "cumatrix/runtime/backend.h"

namespace doppio {
namespace {

class CpuEvent final : public Event {
 public:
  void Record(int /*stream*/) override { time_ = std::chrono::steady_clock::now(); }
  bool Reached() const override { return true; }
  void Wait() const override {}
  double SecondsSince(const Event& earlier) const override {
    return std::chrono::duration<double>(time_ - static_cast<const CpuEvent&>(earlier).time_)
        .count();
  }

 private:
  std::chrono::steady_clock::time_point time_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, Precision precision) : threads_(threads), precision_(precision) {
    SetCpuThreads(threads);
  }

  std::string name() const override {
    return fmt::format("CPU ({} thread{}, {})", threads_, threads_ == 1 ? "" : "s",
                       kInstructionSetWords[static_cast<int>(ActiveInstructionSet())]);
  }
  Precision precision() const override { return precision_; }
  int threads() const override { return threads_; }
  bool has_fast_bf16() const override {
    return ActiveInstructionSet() >= InstructionSet::kAvx512Bf16;
  }
  CudaStream* cuda_stream(int /*stream*/) override { return nullptr; }

  void* Allocate(Memory /*memory*/, size_t bytes) override { return AllocateAligned(bytes); }
  void Free(Memory /*memory*/, void* data) noexcept override { std::free(data); }

  std::unique_ptr<Event> NewEvent() override { return std::make_unique<CpuEvent>(); }
  TimerCost timer_cost() const override { return {}; }  // some 20 ns, which no row shows
  void Order(int /*signaller*/, int /*waiter*/) override {}
  void Synchronize() override {}
  void Delay(int /*stream*/, double seconds) override {
    // A sleep would be too coarse.
    const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
    while (std::chrono::steady_clock::now() < end) {
    }
  }

  bool is_asynchronous() const override { return false; }
  std::unique_ptr<CapturedGraph> Capture(const std::function<void()>& /*body*/) override {
    Fail("the CPU has no graphs");
  }
  std::unique_ptr<Stopwatch> NewStopwatch() override { Fail("the CPU has no graphs"); }

 private:
  int threads_;
  Precision precision_;
};

/// The variable may be a list, for the levels of OpenMP's nested loops.
int DefaultThreads() {
  const char* wish = std::getenv("OMP_NUM_THREADS");
  const std::vector<int> counts = InContext(
      "OMP_NUM_THREADS", [&] { return ParsePositiveList(Trim(wish != nullptr ? wish : "")); });
  return counts.empty() ? UsableCores() : counts.front();
}

}  // namespace

std::shared_ptr<Backend> OpenCpu(int threads, InstructionSet instructions,
                                 std::optional<Precision> precision) {
  ActivateInstructionSet(instructions);
  // tf32 allows a rounding that would gain the CPU nothing.
  return std::make_shared<CpuBackend>(
      threads > 0 ? threads : DefaultThreads(),
      precision == Precision::kMixed ? Precision::kMixed : Precision::kFp32);
}

}  // namespace doppio
