#include "support/device-fixture.h"

#include <chrono>
#include <thread>

#include "cumatrix/op-timer.h"
#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/recorded-step.h"
#include "support/matrices.h"

namespace doppio {
namespace {

OpRecord Row(const Profile& profile, std::string_view name) {
  const auto row = std::ranges::find(profile.ops, name, &OpRecord::name);
  return row == profile.ops.end() ? OpRecord() : *row;
}

using RecordingTest = DeviceTest;

TEST_P(RecordingTest, ReplaysOpsOnAllStreamsAndCountsThemExactly) {
  for (const char* mode : {"sampled", "full", "off"}) {
    Reopen({.profile = mode});
    const MatrixView one = Put(MakeMatrix({{1, 2}}));
    const MatrixView first = Put(Matrix(1, 2));
    const MatrixView second = Put(Matrix(1, 2));
    const MatrixView sum = Put(Matrix(1, 2));
    const auto replay = device().Record([&] {
      device().Beside([&] { device().Run(AddMat{.x = one, .y = first}); });
      device().Beside([&] { device().Run(AddMat{.alpha = 2, .x = one, .y = second}); });
      device().Join();
      device().Run(CopyD2D{.from = first, .to = sum});
      device().Beside([&] { device().Run(AddMat{.x = second, .y = sum}); });
    });
    device().TakeProfile();
    for (int i = 0; i < 100; ++i) replay();

    const Profile profile = device().TakeProfile();
    const int counted = device().profile_mode() == ProfileMode::kOff ? 0 : 100;
    EXPECT_EQ(Get(sum), MakeMatrix({{300, 600}}));
    EXPECT_EQ(Row(profile, "AddMat").calls, 3 * counted);
    EXPECT_EQ(Row(profile, "AddMat").flops, 3 * 4 * counted);
    EXPECT_EQ(Row(profile, "CopyFromMatD2D").bytes, 16 * counted);
    EXPECT_GE(profile.between_ops_s, 0);
  }
}

TEST_P(RecordingTest, DeviceWorksOnAfterAnErrorInARecording) {
  const AddMat wrong{.x = Blank(1, 2), .y = Blank(2, 1)};
  EXPECT_THAT([&] { device().Record([&] { device().Run(wrong); })(); }, FailsWith("1 x 2"));
  EXPECT_EQ(Get(Put(MakeMatrix({{3}}))), MakeMatrix({{3}}));
}

TEST_P(RecordingTest, AnOpInsideAWaitIsAnError) {
  EXPECT_THAT([&] { device().WaitForData([&] { Blank(1, 1); }); }, FailsWith("inside WaitForData"));
  EXPECT_GT(device().TakeProfile().wall_s, 0);
}

TEST_P(RecordingTest, AnIdleWaitIsChargedToData) {
  device().TakeProfile();
  device().WaitForData([] { std::this_thread::sleep_for(std::chrono::milliseconds(50)); });
  EXPECT_GT(device().TakeProfile().data_wait_s, 0.025);
}

TEST_P(RecordingTest, TheExampleOfTheDocsRuns) {
  const CommandResult result =
      Succeed("DOPPIO_USE_GPU=" + GetParam() + " \"$DOPPIO_BIN/../examples/cumatrix-example\"");
  EXPECT_EQ(result.out, "0.5\n");
  EXPECT_THAT(result.err, testing::ContainsRegex("AddVecToRows.Sigmoid +100 "));
}

DOPPIO_ON_ALL_DEVICES(RecordingTest);

TEST(DeviceOptionsTest, NamesAWrongChoice) {
  EXPECT_THAT([] { Device({.use_gpu = "maybe"}); }, FailsWith("--use-gpu", "optional", "'maybe'"));
  EXPECT_THAT([] { Device({.precision = "fp16"}); }, FailsWith("--precision", "mixed", "'fp16'"));
}

/// A device with a clock of its own, on which each event takes 2 us. Ops advance the clock.
class SimulatedBackend final : public Backend {
 public:
  static constexpr double kEventSeconds = 2e-6;

  /// Runs now, or with the graph that is being captured.
  void Queue(const std::function<void()>& action) {
    if (capture_ == nullptr) return action();
    capture_->actions.push_back(action);
  }
  double now = 0;

  std::string name() const override { return "simulated"; }
  Precision precision() const override { return Precision::kFp32; }
  CudaStream* cuda_stream(int /*stream*/) override { return nullptr; }
  void* Allocate(Memory /*memory*/, size_t /*bytes*/) override { return nullptr; }
  void Free(Memory /*memory*/, void* /*data*/) noexcept override {}
  std::unique_ptr<Event> NewEvent() override { return std::make_unique<Stamp>(*this); }
  std::unique_ptr<Mark> NewStamp() override { return NewEvent(); }
  TimerCost timer_cost() const override { return {kEventSeconds, kEventSeconds}; }
  void Order(int /*signaller*/, int /*waiter*/) override {}
  void Synchronize() override {}
  bool is_asynchronous() const override { return true; }
  std::unique_ptr<Graph> Capture(const std::function<void()>& body) override {
    capture_ = std::make_unique<List>();
    body();
    return std::move(capture_);
  }

 private:
  struct Stamp final : Event {
    explicit Stamp(SimulatedBackend& owner) : backend(owner) {}
    void Record(int /*stream*/) override {
      backend.Queue([this] { time = backend.now += kEventSeconds; });
    }
    bool Reached() const override { return true; }
    void Wait() const override {}
    double SecondsSince(const Mark& earlier) const override {
      return time - static_cast<const Stamp&>(earlier).time;
    }
    SimulatedBackend& backend;
    double time = 0;
  };
  struct List final : Graph {
    void Launch() override {
      for (const auto& action : actions) action();
    }
    std::vector<std::function<void()>> actions;
  };

  std::unique_ptr<List> capture_;
};

TEST(RecordedStepTest, SamplingCostsLittleAndLeavesOutTheTimerAndTheColdStart) {
  constexpr int kReplays = 10000;
  SimulatedBackend backend;
  OpTimer timer(backend, ProfileMode::kSampled);
  double cold_start = 1e-6;
  RecordedStep step(backend, timer, [&] {
    for (int i = 0; i < 10; ++i) {
      timer.Begin("Op", {}, kMainStream);
      backend.Queue([&] { backend.now += 10e-6 + std::exchange(cold_start, 0); });
      timer.End(kMainStream);
    }
  });
  step.Replay(kReplays);
  step.Settle();

  const Profile profile = timer.ledger().Close(backend.now);
  EXPECT_EQ(Row(profile, "Op").calls, 10 * kReplays);
  EXPECT_NEAR(Row(profile, "Op").seconds, 1, 1e-8);
  EXPECT_LT(backend.now, 1.006);
  EXPECT_GT(profile.timed_replays, 100);
}

}  // namespace
}  // namespace doppio
