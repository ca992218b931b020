// Each op's own time and the critical path, against a make-believe card that deals out blocks.
#include "profile/stream-model.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <variant>

namespace doppio {
namespace {

constexpr int kStreams = 4;
constexpr int kMultiprocessors = 8;
constexpr Footprint kWholeCard{kMultiprocessors, 1};

TEST(StreamModelTest, AnOpCountsFromWhenItCouldWork) {
  StreamModel model(2, kMultiprocessors);
  model.Run(0, {{0, 2}});
  model.Order(0, 1);
  model.Run(1, {{4, 9}});  // it found no room at first
  model.Run(0, {{1, 6}});  // it started early, and waited
  model.Order(1, 0);
  model.Run(0, {{10, 11}});
  const StepTimes step = model.Times();
  EXPECT_EQ(step.ops[1].own.seconds(), 5);
  EXPECT_EQ(step.ops[2].own.seconds(), 4);
  EXPECT_EQ(step.busy_seconds, 10);
  EXPECT_EQ(step.overlap_seconds, 2);
}

/// A foreign op on stream 1 that is queued at 1 and ends at 12, beside one of ours from 0 to 10.
double StartBeside(Footprint ours, Footprint foreign) {
  StreamModel model(2, kMultiprocessors);
  model.Run(0, {{0, 10}, ours});
  model.Run(1, {{1, 12}, foreign, /*is_foreign=*/true});
  return model.Times().ops[1].own.begin;
}

TEST(StreamModelTest, AForeignOpStartsWhenABlockOfItsFits) {
  EXPECT_EQ(StartBeside(kWholeCard, kWholeCard), 10);
  EXPECT_EQ(StartBeside({kMultiprocessors - 1, 1}, kWholeCard), 1);
  EXPECT_EQ(StartBeside({kMultiprocessors, 2}, kWholeCard), 10);
  EXPECT_EQ(StartBeside({kMultiprocessors, 2}, {kMultiprocessors, 2}), 1);
  EXPECT_EQ(StartBeside(kWholeCard, {}), 1) << "a copy needs no room";
}

TEST(StreamModelTest, AForeignOpThatEndsWithoutRoomKeepsItsTime) {
  StreamModel model(2, kMultiprocessors);
  model.Run(0, {{0, 10}, kWholeCard});
  model.Run(1, {{1, 3}, kWholeCard, /*is_foreign=*/true});
  EXPECT_EQ(model.Times().ops[1].own.seconds(), 2);
}

struct Kernel {
  int stream;
  int blocks;      // each of which takes a whole multiprocessor
  double seconds;  // for a block
  bool is_foreign;
};

struct Wait {
  int signaller;
  int waiter;
};

using Program = std::vector<std::variant<Kernel, Wait>>;

/// Twenty kernels, with forks and joins as Device makes them.
Program RandomProgram(std::mt19937& random, int fewest_blocks, int most_blocks) {
  std::uniform_int_distribution<int> blocks(fewest_blocks, most_blocks);
  std::uniform_real_distribution<double> seconds(20e-6, 200e-6);
  Program program;
  for (int i = 0; i < 20; ++i) {
    const int stream = random() % 2 == 0 ? 0 : 1 + static_cast<int>(random() % (kStreams - 1));
    if (stream != 0) program.emplace_back(Wait{0, stream});
    program.emplace_back(Kernel{stream, blocks(random), seconds(random), random() % 3 > 0});
    if (stream != 0 && random() % 4 == 0) program.emplace_back(Wait{stream, 0});
  }
  return program;
}

/// Runs a program block by block. A free multiprocessor goes to stream 0, or else to the kernel
/// that has been ready for longest.
class FakeCard {
 public:
  explicit FakeCard(const Program& program) : program_(program) {
    std::vector<std::vector<int>> follows(kStreams);
    for (const auto& item : program) {
      if (const auto* wait = std::get_if<Wait>(&item)) {
        std::ranges::copy(follows[wait->signaller], std::back_inserter(follows[wait->waiter]));
      } else {
        const auto& kernel = std::get<Kernel>(item);
        runs_.push_back({kernel, follows[kernel.stream]});
        follows[kernel.stream] = {static_cast<int>(runs_.size()) - 1};
      }
    }
    double now = 0;
    while (now < kNever) {
      Deal(now);
      now = NextEnd(now);
    }
  }

  Interval Ran(int kernel) const { return runs_[kernel].ran; }
  double seconds() const { return std::ranges::max(free_at_); }

  /// From the stamps that the kernels would leave.
  StepTimes Modelled() const {
    StreamModel model(kStreams, kMultiprocessors);
    auto run = runs_.begin();
    for (const auto& item : program_) {
      if (const auto* wait = std::get_if<Wait>(&item)) {
        model.Order(wait->signaller, wait->waiter);
        continue;
      }
      const Kernel& kernel = run->kernel;
      const Interval stamps{kernel.is_foreign ? Ready(*run) : run->ran.begin, run->ran.end};
      model.Run(kernel.stream, {stamps, {kernel.blocks, 1}, kernel.is_foreign});
      ++run;
    }
    return model.Times();
  }

 private:
  static constexpr double kNever = 1e9;

  struct Run {
    Kernel kernel;
    std::vector<int> follows;
    int dealt = 0;
    Interval ran{kNever, kNever};
  };

  double Ready(const Run& run) const {
    double ready = 0;
    for (const int before : run.follows) ready = std::max(ready, runs_[before].ran.end);
    return ready;
  }

  void Deal(double now) {
    const auto rank = [&](const Run& run) {
      const bool is_due = run.dealt < run.kernel.blocks && Ready(run) <= now;
      return std::tuple(!is_due, run.kernel.stream != 0, Ready(run));
    };
    for (double& free_at : free_at_) {
      Run& run = *std::ranges::min_element(runs_, {}, rank);
      if (free_at > now || std::get<0>(rank(run))) continue;
      free_at = now + run.kernel.seconds;
      run.ran.begin = std::min(run.ran.begin, now);
      if (++run.dealt == run.kernel.blocks) run.ran.end = free_at;
    }
  }

  double NextEnd(double now) const {
    double next = kNever;
    for (const double end : free_at_) next = end > now ? std::min(next, end) : next;
    return next;
  }

  Program program_;
  std::vector<Run> runs_;
  std::array<double, kMultiprocessors> free_at_{};
};

TEST(StreamModelTest, KernelsThatFillTheCardGetTheirTrueTimes) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    const FakeCard card(RandomProgram(random, kMultiprocessors, kMultiprocessors));
    const StepTimes step = card.Modelled();
    for (int op = 0; op < std::ssize(step.ops); ++op)
      ASSERT_EQ(step.ops[op].own.begin, card.Ran(op).begin) << trial << " " << op;
  }
}

TEST(StreamModelTest, KernelsOfAnySizeGetNearlyTheirTrueSum) {
  std::mt19937 random(2);
  double modelled = 0;
  double ran = 0;
  for (int trial = 0; trial < 50; ++trial) {
    const FakeCard card(RandomProgram(random, 1, kMultiprocessors));
    const StepTimes step = card.Modelled();
    double critical = 0;
    for (int op = 0; op < std::ssize(step.ops); ++op) {
      const auto [own, critical_seconds] = step.ops[op];
      ASSERT_THAT(critical_seconds, testing::AllOf(testing::Ge(0), testing::Le(own.seconds())));
      critical += critical_seconds;
      modelled += own.seconds();
      ran += card.Ran(op).seconds();
    }
    ASSERT_LE(critical, step.busy_seconds + 1e-12);
  }
  // Stamps don't tell when the first blocks of a kernel left. CUPTI's check allows twice this.
  EXPECT_NEAR(modelled / ran, 1, 0.05);
}

/// Speeds each kernel up by a thousandth, which leaves the path as it is, and times the step again.
void ExpectTheGainsThatThePathPromises(Program program) {
  constexpr double kShare = 1e-3;
  const FakeCard card(program);
  const StepTimes step = card.Modelled();
  auto times = step.ops.begin();
  double critical = 0;
  for (auto& item : program) {
    auto* kernel = std::get_if<Kernel>(&item);
    if (kernel == nullptr) continue;
    const double seconds = std::exchange(kernel->seconds, (1 - kShare) * kernel->seconds);
    EXPECT_NEAR((card.seconds() - FakeCard(program).seconds()) / kShare, times->critical_seconds,
                1e-9);
    kernel->seconds = seconds;
    critical += times++->critical_seconds;
  }
  EXPECT_NEAR(critical, card.seconds(), 1e-12);
}

TEST(CriticalPathTest, SaysWhatEachOpWouldGainWhenAllHaveRoom) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 10; ++trial)
    ExpectTheGainsThatThePathPromises(RandomProgram(random, 1, kMultiprocessors / kStreams));
}

TEST(CriticalPathTest, SaysWhatEachOpWouldGainWhenTheyTakeTurns) {
  std::mt19937 random(4);
  for (int trial = 0; trial < 10; ++trial)
    ExpectTheGainsThatThePathPromises(RandomProgram(random, kMultiprocessors, kMultiprocessors));
}

TEST(CriticalPathTest, ASlowLaunchIsNotBlamedOnALongOpBesideIt) {
  StreamModel model(2, kMultiprocessors);
  model.Run(1, {{0, 150e-6}});
  model.Run(0, {{0, 100e-6}});
  model.Run(0, {{108e-6, 200e-6}});
  const StepTimes step = model.Times();
  EXPECT_EQ(step.ops[0].critical_seconds, 0);
  EXPECT_EQ(step.ops[1].critical_seconds, 100e-6);
}

}  // namespace
}  // namespace doppio
