// Sampling and the timeline, on a make-believe GPU whose ops take known times.
#include "cumatrix/runtime/recorded-step.h"

#include <nlohmann/json.hpp>

#include "io/output.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

constexpr double kStampSeconds = 2e-6;

/// Does its work at once, or when the graph that captured it is launched. Each stream has a clock.
class FakeGpu final : public Backend {
 public:
  using Work = std::function<void()>;

  void Take(int stream, double seconds) {
    Queue([=, this] { clocks_[stream] += seconds + std::exchange(cold_start_seconds, 0); });
  }
  double cold_start_seconds = 0;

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
    return {.stamp_seconds = kStampSeconds, .graph_switch_seconds = 4e-3};
  }
  void Order(int signaller, int waiter) override {
    Queue([=, this] { clocks_[waiter] = std::max(clocks_[waiter], clocks_[signaller]); });
  }
  void Synchronize() override {}
  bool is_asynchronous() const override { return true; }
  std::unique_ptr<CapturedGraph> Capture(const Work& body) override {
    auto graph = std::make_unique<FakeGraph>();
    captured_ = &graph->work;
    body();
    captured_ = nullptr;
    return graph;
  }

 private:
  struct FakeGraph final : CapturedGraph {
    void Launch() override {
      for (const Work& item : work) item();
    }
    std::vector<Work> work;
  };

  struct FakeEvent final : Event {
    explicit FakeEvent(FakeGpu& owner) : gpu(owner) {}
    void Record(int stream) override { time = gpu.clocks_[stream]; }
    double SecondsSince(const Event& earlier) const override {
      return time - static_cast<const FakeEvent&>(earlier).time;
    }
    bool Reached() const override { return true; }
    void Wait() const override {}

    FakeGpu& gpu;
    double time = 0;
  };

  struct FakeStopwatch final : Stopwatch {
    explicit FakeStopwatch(FakeGpu& owner) : gpu(owner) {}
    void Start(int stream) override {
      gpu.Queue([=, this, op = ops.size()] { ops[op].begin = gpu.clocks_[stream]; });
    }
    void Stop(int stream) override {
      gpu.Queue([=, this, op = ops.size()] { ops[op].end = gpu.clocks_[stream]; });
      ops.emplace_back();
    }
    void Fetch() override { gpu.clocks_[kMainStream] += kStampSeconds * ops.size(); }
    std::optional<Interval> Read(int op) const override { return ops[op]; }

    FakeGpu& gpu;
    std::vector<Interval> ops;
  };

  void Queue(const Work& work) { captured_ != nullptr ? captured_->push_back(work) : work(); }

  std::array<double, kStreamCount> clocks_{};
  std::vector<Work>* captured_ = nullptr;
};

class FakeGpuTest : public SandboxTest {
 protected:
  static constexpr int kReplays = 1000;

  /// 100 us, and then 300 us on a second stream beside 200 us on the first.
  Profile Replay(bool in_lockstep = false, double slowness = 1) {
    const auto run = [&](std::string_view op, Phase phase, int stream, double seconds) {
      timer_.ledger().GoTo("layer", phase);
      timer_.Begin(op, {.flops = 7}, stream);
      gpu_.Take(stream, slowness * seconds);
      timer_.End(stream);
    };
    const auto order = [&](int signaller, int waiter) {
      gpu_.Order(signaller, waiter);
      timer_.NoteOrder(signaller, waiter);
    };
    RecordedStep step(gpu_, timer_, in_lockstep, [&] {
      run("Product", Phase::kForward, 0, 100e-6);
      order(0, 1);
      run("Update", Phase::kUpdate, 1, 300e-6);
      run("Product", Phase::kBackward, 0, 200e-6);
      order(1, 0);
    });
    step.Replay(kReplays);
    step.Settle();
    return timer_.ledger().Close(/*wall_s=*/1);
  }

  FakeGpu gpu_;
  OpTimer timer_{gpu_, ProfileMode::kSampled};
};

TEST_F(FakeGpuTest, ASampleGivesEveryOpAndLayerItsTime) {
  const Profile profile = Replay();
  EXPECT_LT(profile.timed_replays, kReplays / 100);
  EXPECT_NEAR(profile.Row("Product").seconds, 0.3, 1e-9);
  EXPECT_EQ(profile.Row("Product").flops, 2 * 7 * kReplays);
  EXPECT_NEAR(profile.overlap_s, 0.2, 1e-9);
  EXPECT_NEAR(profile.busy_share(), 0.4, 1e-9);
  ASSERT_GE(profile.layers.size(), 3);
  for (const int i : {0, 1, 2}) {
    EXPECT_EQ(profile.layers[i].label(), fmt::format("layer, {}", kPhaseWords[i + 1]));
    EXPECT_NEAR(profile.layers[i].seconds, 0.1 * (i + 1), 1e-9);
  }
}

TEST_F(FakeGpuTest, SamplingCostsLittleAndLeavesOutTheColdStart) {
  gpu_.cold_start_seconds = 50e-6;
  const Profile profile = Replay();
  EXPECT_NEAR(profile.Row("Product").seconds, 0.3, 1e-9);
  EXPECT_LT(gpu_.ReadClock(), 0.4 * 1.002);
  EXPECT_GT(profile.timed_replays, 3);
}

TEST_F(FakeGpuTest, InLockstepTheClockChoosesNoGraph) {
  EXPECT_NE(Replay(false, 1).timed_replays, Replay(false, 50).timed_replays);
  EXPECT_EQ(Replay(true, 1).timed_replays, Replay(true, 50).timed_replays);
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
