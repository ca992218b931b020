// Sampling and the timeline, on a make-believe GPU whose ops take known times.
#include "cumatrix/runtime/recorded-step.h"

#include <deque>
#include <nlohmann/json.hpp>
#include <numeric>

#include "io/output.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

constexpr double kStampSeconds = 2e-6;
constexpr double kSwitchSeconds = 3e-4;

/// Does its work at once, or when the graph that captured it is launched. Each stream has a clock.
class FakeGpu final : public Backend {
 public:
  using Work = std::function<void()>;

  void Take(int stream, double seconds) {
    Queue([=, this] {
      clocks_[stream] += slowness * seconds + std::exchange(cold_start_seconds, 0);
    });
  }
  double cold_start_seconds = 0;
  double slowness = 1;
  bool lags = false;  // no event is reached until the host waits for it
  int graph_switches = 0;

  std::string name() const override { return "fake"; }
  Precision precision() const override { return Precision::kFp32; }
  CudaStream* cuda_stream(int /*stream*/) override { return nullptr; }
  void* Allocate(Memory /*memory*/, size_t /*bytes*/) override { return nullptr; }
  void Free(Memory /*memory*/, void* /*data*/) noexcept override {}
  std::unique_ptr<Event> NewEvent() override { return std::make_unique<FakeEvent>(*this); }
  std::unique_ptr<Stopwatch> NewStopwatch() override {
    return std::make_unique<FakeStopwatch>(*this);
  }
  double ReadClock() override { return clocks_[kMainStream]; }
  TimerCost timer_cost() const override {
    return {.stamp_seconds = kStampSeconds, .graph_switch_seconds = kSwitchSeconds};
  }
  void Order(int signaller, int waiter) override {
    Queue([=, this] { clocks_[waiter] = std::max(clocks_[waiter], clocks_[signaller]); });
  }
  void Synchronize() override {}
  void Delay(int stream, double seconds) override { Take(stream, seconds); }
  bool is_asynchronous() const override { return true; }
  std::unique_ptr<CapturedGraph> Capture(const Work& body) override {
    auto graph = std::make_unique<FakeGraph>(*this);
    captured_ = &graph->work;
    body();
    captured_ = nullptr;
    return graph;
  }

 private:
  struct FakeGraph final : CapturedGraph {
    explicit FakeGraph(FakeGpu& owner) : gpu(owner) {}
    void Launch() override {
      if (std::exchange(gpu.last_graph_, this) != this) ++gpu.graph_switches;
      for (const Work& item : work) item();
    }

    FakeGpu& gpu;
    std::vector<Work> work;
  };

  struct FakeEvent final : Event {
    explicit FakeEvent(FakeGpu& owner) : gpu(owner) {}
    void Record(int stream) override { time = gpu.clocks_[stream]; }
    double SecondsSince(const Event& earlier) const override {
      return time - static_cast<const FakeEvent&>(earlier).time;
    }
    bool Reached() const override { return !gpu.lags; }
    void Wait() const override {}

    FakeGpu& gpu;
    double time = 0;
  };

  struct FakeStopwatch final : Stopwatch {
    explicit FakeStopwatch(FakeGpu& owner) : gpu(owner) {}
    void Start(int stream) override {
      gpu.Queue([=, this, op = ops.size()] { ops[op][0].ran.begin = gpu.clocks_[stream]; });
    }
    void Stop(int stream) override {
      // Each op has two parts, like a product of cuBLAS's with two kernels.
      gpu.Queue([=, this, op = ops.size()] {
        const double middle = std::midpoint(ops[op][0].ran.begin, gpu.clocks_[stream]);
        ops[op][0].ran.end = middle;
        ops[op][1].ran = {middle, gpu.clocks_[stream]};
      });
      ops.emplace_back(2);
    }
    void Fetch() override { fetched.push_back(ops); }
    std::vector<StampedParts> Take() override {
      std::vector<StampedParts> oldest = std::move(fetched.front());
      fetched.pop_front();
      return oldest;
    }

    FakeGpu& gpu;
    std::vector<StampedParts> ops;
    std::deque<std::vector<StampedParts>> fetched;
  };

  void Queue(const Work& work) { captured_ != nullptr ? captured_->push_back(work) : work(); }

  std::array<double, kStreamCount> clocks_{};
  std::vector<Work>* captured_ = nullptr;
  const FakeGraph* last_graph_ = nullptr;
};

class FakeGpuTest : public SandboxTest {
 protected:
  static constexpr int kReplays = 1000;

  /// 100 us, and then 300 us on a second stream beside 200 us on the first.
  RecordedStep Record(bool in_lockstep = false) {
    const auto run = [this](std::string_view op, Phase phase, int stream, double seconds) {
      timer_.ledger().GoTo("layer", phase);
      timer_.Begin(op, {.flops = 7}, stream);
      gpu_.Take(stream, seconds);
      timer_.End(stream);
    };
    const auto order = [this](int signaller, int waiter) {
      gpu_.Order(signaller, waiter);
      timer_.NoteOrder(signaller, waiter);
    };
    return RecordedStep(gpu_, timer_, in_lockstep, [=] {
      run("Product", Phase::kForward, 0, 100e-6);
      order(0, 1);
      run("Update", Phase::kUpdate, 1, 300e-6);
      run("Product", Phase::kBackward, 0, 200e-6);
      order(1, 0);
    });
  }

  Profile Close(RecordedStep& step) {
    step.Settle();
    return timer_.ledger().Close(/*wall_s=*/100);
  }

  Profile Replay(bool in_lockstep = false) {
    RecordedStep step = Record(in_lockstep);
    step.Replay(kReplays);
    return Close(step);
  }

  FakeGpu gpu_;
  OpTimer timer_{gpu_, ProfileMode::kSampled};
};

TEST_F(FakeGpuTest, ASampleGivesEveryOpAndLayerItsTime) {
  const Profile profile = Replay();
  EXPECT_LT(profile.timed_replays, kReplays / 5);
  EXPECT_NEAR(profile.Row("Product").seconds, 0.3, 1e-9);
  EXPECT_EQ(profile.Row("Product").flops, 2 * 7 * kReplays);
  EXPECT_NEAR(profile.overlap_s, 0.2, 1e-9);
  EXPECT_NEAR(profile.busy_share(), 0.004, 1e-9);
  ASSERT_GE(profile.layers.size(), 3);
  for (const int i : {0, 1, 2}) {
    EXPECT_EQ(profile.layers[i].label(), fmt::format("layer, {}", kPhaseWords[i + 1]));
    EXPECT_NEAR(profile.layers[i].seconds, 0.1 * (i + 1), 1e-9);
  }
}

TEST_F(FakeGpuTest, TheCriticalPathLeavesOutWhatRanBesideALongerOp) {
  const Profile profile = Replay();
  EXPECT_NEAR(profile.Row("Product").critical_s(), 0.1, 1e-9);
  EXPECT_NEAR(profile.Row("Update").critical_s(), 0.3, 1e-9);
  EXPECT_NEAR(profile.layers.at(1).critical_s(), 0, 1e-9);
}

TEST_F(FakeGpuTest, DoublingAnOpLengthensTheStepByItsCriticalTime) {
  timer_.DoubleTimeOf("Update");
  RecordedStep step = Record();
  step.Replay(kReplays);
  step.Settle();
  timer_.Close();
  const double plain_s = gpu_.ReadClock();
  step.Replay(kReplays);
  EXPECT_NEAR(plain_s, 0.4, 1e-9);
  EXPECT_NEAR(gpu_.ReadClock() - plain_s, 0.7, 1e-9);
  EXPECT_NEAR(Close(step).Row("Update").seconds, 0.6, 1e-9);
}

TEST_F(FakeGpuTest, SamplingCostsLittleAndLeavesOutTheColdStart) {
  gpu_.cold_start_seconds = 50e-6;
  RecordedStep step = Record();
  step.Replay(10 * kReplays);
  EXPECT_NEAR(Close(step).Row("Product").seconds, 3, 1e-9);
  EXPECT_LT(gpu_.graph_switches / 2.0 * kSwitchSeconds, 0.01 * gpu_.ReadClock());
}

TEST_F(FakeGpuTest, AShortIterationGetsManySamplesThoughTheHostRunsAhead) {
  gpu_.lags = true;
  RecordedStep step = Record();
  step.Replay(32);
  EXPECT_EQ(Close(step).timed_replays, 31);
  step.Replay(kReplays);
  Close(step);
  step.Replay(32);
  EXPECT_EQ(Close(step).timed_replays, 15);
}

TEST_F(FakeGpuTest, TheFirstStepsCountForNoMoreThanTheirShare) {
  RecordedStep step = Record();
  gpu_.slowness = 2;
  step.Replay(64);
  gpu_.slowness = 1;
  step.Replay(kReplays - 64);
  // The steps after the last burst are taken to be like the rest.
  EXPECT_NEAR(Close(step).Row("Update").seconds, 300e-6 * (kReplays + 64), 0.005);
}

TEST_F(FakeGpuTest, InLockstepTheClockChoosesNoGraph) {
  const int64_t free = Replay(false).timed_replays;
  const int64_t in_lockstep = Replay(true).timed_replays;
  gpu_.slowness = 50;
  gpu_.lags = true;
  EXPECT_NE(Replay(false).timed_replays, free);
  EXPECT_EQ(Replay(true).timed_replays, in_lockstep);
}

TEST_F(FakeGpuTest, TheTimelineShowsStreamsSideBySide) {
  timer_.StartTimeline();
  Replay();
  Output output(Path("trace"));
  timer_.timeline()->Write(output);
  output.Close();
  const nlohmann::json trace = nlohmann::json::parse(ReadFile("trace"));
  std::map<std::string, nlohmann::json> last;
  for (const nlohmann::json& event : trace["traceEvents"]) {
    if (event["ph"] == "X") last[event["args"].value("layer", "")] = event;
  }
  const nlohmann::json& update = last["layer, update"];
  const nlohmann::json& backward = last["layer, backward"];
  EXPECT_NE(update["tid"], backward["tid"]);
  EXPECT_NEAR(update["ts"], backward["ts"], 0.01);
  EXPECT_NEAR(update["dur"], 300, 0.01);
  EXPECT_NEAR(double{backward["ts"]} - double{last["layer, forward"]["ts"]}, 100, 0.01);
}

}  // namespace
}  // namespace doppio
