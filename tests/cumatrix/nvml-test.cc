// Reading, watching and choosing cards, against a stand-in for NVML.
#include "cumatrix/card/nvml.h"

#include <atomic>
#include <map>
#include <thread>

#include "cumatrix/card/card-monitor.h"
#include "cumatrix/card/card-ranking.h"
#include "profile/card-readings.h"
#include "support/matrices.h"

namespace doppio {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;

constexpr int kNotSupported = 3;
constexpr int kNotFound = 6;
constexpr int kInsufficientSize = 7;

struct FakeCard {
  unsigned processes = 0;
  unsigned percent = 0;
  uint64_t free_bytes = 0;
};

std::map<std::string, FakeCard> cards;  // by bus id
std::atomic<int> users;
std::atomic<int> temperature_calls;
std::atomic<bool> is_stuck;

int Start() {
  is_stuck.wait(true);
  ++users;
  return 0;
}

int Stop() {
  --users;
  return 0;
}

int Find(const char* id, void** card) {
  if (!cards.contains(id)) return kNotFound;
  *card = &cards.at(id);
  return 0;
}

int Temperature(void* /*card*/, int sensor, unsigned* celsius) {
  ++temperature_calls;
  *celsius = 71;
  return sensor == 0 ? 0 : kNotSupported;
}

int Processes(void* card, unsigned* count, void* /*list*/) {
  *count = static_cast<FakeCard*>(card)->processes;
  return *count > 0 ? kInsufficientSize : 0;
}

int Utilization(void* card, unsigned* percents) {
  percents[0] = static_cast<FakeCard*>(card)->percent;
  percents[1] = 99;
  return 0;
}

int MemoryInfo(void* card, uint64_t* bytes) {
  bytes[0] = bytes[2] = 1;
  bytes[1] = static_cast<FakeCard*>(card)->free_bytes;
  return 0;
}

template <auto kValue, int kStatus = 0>
int Constant(void* /*card*/, decltype(kValue)* value) {
  *value = kValue;
  return kStatus;
}

/// An older driver, whose card has no energy counter, and which lacks the other functions.
void* FindInFake(const char* name) {
  const auto address = [](auto* function) { return reinterpret_cast<void*>(function); };
  const std::map<std::string_view, void*> functions = {
      {"nvmlInit_v2", address(Start)},
      {"nvmlShutdown", address(Stop)},
      {"nvmlDeviceGetHandleByPciBusId_v2", address(Find)},
      {"nvmlDeviceGetTemperature", address(Temperature)},
      {"nvmlDeviceGetComputeRunningProcesses_v3", address(Processes)},
      {"nvmlDeviceGetUtilizationRates", address(Utilization)},
      {"nvmlDeviceGetMemoryInfo", address(MemoryInfo)},
      {"nvmlDeviceGetPowerUsage", address(Constant<350'000U>)},
      {"nvmlDeviceGetTotalEnergyConsumption", address(Constant<uint64_t{1}, kNotSupported>)},
      {"nvmlDeviceGetCurrentClocksThrottleReasons", address(Constant<uint64_t{0x21}>)}};
  return functions.contains(name) ? functions.at(name) : nullptr;
}

void* FindNothing(const char* /*name*/) { return nullptr; }

class NvmlTest : public testing::Test {
 protected:
  NvmlTest() {
    cards = {{"crowded", {2, 0, 90}},
             {"busy", {1, 80, 90}},
             {"full", {1, 0, 10}},
             {"roomy", {1, 0, 50}},
             {"free", {0, 0, 5}}};
  }
  void TearDown() override { EXPECT_EQ(users, 0) << "each start needs its shutdown"; }

  /// Until the monitor has stored several more readings.
  static void AwaitReadings() {
    const int enough = temperature_calls + 4;
    for (int i = 0; i < 10'000 && temperature_calls < enough; ++i) std::this_thread::sleep_for(1ms);
  }
  static CardState TakeAll(CardMonitor& monitor) {
    return monitor.Take({.end_s = CardMonitor::Now(), .seconds = 100});
  }
};

TEST_F(NvmlTest, ReadsWhatTheCardTellsAndLeavesTheRestEmpty) {
  const CardReading reading = NvmlCard("busy", FindInFake).Read();
  EXPECT_THAT(reading.celsius, Optional(71));
  EXPECT_THAT(reading.watts, Optional(350));
  EXPECT_THAT(reading.utilization, Optional(0.8));
  EXPECT_THAT(reading.processes, Optional(1));
  EXPECT_TRUE(reading.is_slowed_by_heat);
  EXPECT_FALSE(reading.is_slowed_by_power);
  EXPECT_EQ(reading.joules, std::nullopt);
  EXPECT_EQ(reading.clock_mhz, std::nullopt);
}

TEST_F(NvmlTest, SaysWhyThereIsNoCard) {
  EXPECT_THAT([] { NvmlCard("busy", FindNothing); }, FailsWith("is not installed"));
  EXPECT_THAT([] { NvmlCard("gone", FindInFake); }, FailsWith("no card at gone"));
}

TEST_F(NvmlTest, RanksByProcessesThenWorkThenMemory) {
  std::vector<std::string> ids = {"crowded", "busy", "full", "roomy", "free"};
  EXPECT_THAT(FreestFirst(ids, FindInFake), ElementsAre(4, 3, 2, 1, 0));
  EXPECT_THAT(FreestFirst(ids, FindNothing), ElementsAre(0, 1, 2, 3, 4));
  ids[2] = "gone";
  EXPECT_THAT(FreestFirst(ids, FindInFake), ElementsAre(0, 1, 2, 3, 4));
}

TEST_F(NvmlTest, NobodyWaitsForAStuckDriverOrForTheNextReading) {
  is_stuck = true;
  CardMonitor monitor("busy", {.period = 1h, .lookup = FindInFake});
  EXPECT_EQ(TakeAll(monitor).watts, std::nullopt);
  is_stuck = false;
  is_stuck.notify_all();
  for (int i = 0; i < 10'000 && !TakeAll(monitor).watts; ++i) std::this_thread::sleep_for(1ms);
  EXPECT_THAT(TakeAll(monitor).watts, Optional(350));
}

TEST_F(NvmlTest, AThresholdWarnsOnceInEachStretch) {
  testing::internal::CaptureStderr();
  {
    CardMonitor monitor(
        "busy", {.warn_celsius = 70, .warn_watts = 351, .period = 1ms, .lookup = FindInFake});
    AwaitReadings();
    EXPECT_THAT(TakeAll(monitor).peak_celsius, Optional(71));
    AwaitReadings();
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::MatchesRegex("(WARNING [^\n]* at 71 C, and --warn-temperature is 70\n){2}"));
}

TEST_F(NvmlTest, WithoutNvmlTheMonitorSaysSoAndGoesOn) {
  testing::internal::CaptureStderr();
  {
    CardMonitor monitor("busy", {.warn_watts = 1, .lookup = FindNothing});
    EXPECT_EQ(Describe(TakeAll(monitor)), "");
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::AllOf(HasSubstr("WARNING"), HasSubstr("are not watched: NVML")));
}

}  // namespace
}  // namespace doppio
