// From made-up readings of a card to the table, the verdict and JSON.
#include "profile/card-state.h"

#include <gmock/gmock.h>

#include "profile/card-readings.h"
#include "profile/report.h"
#include "profile/verdict.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Optional;

/// One each second from 1 to 10, of a card that we have to ourselves and that draws 400 W.
std::vector<CardReading> Steady() {
  std::vector<CardReading> readings;
  for (int t = 1; t <= 10; ++t) {
    readings.push_back({.time_s = 1.0 * t,
                        .celsius = 50 + t,
                        .watts = 400,
                        .clock_mhz = 2000,
                        .top_clock_mhz = 2000,
                        .utilization = 0.9,
                        .processes = 1});
  }
  return readings;
}

constexpr Stretch kWhole{.end_s = 10, .seconds = 10, .working_s = 10};

Report ReportOf(const CardState& card) {
  return {.peaks = Peaks{1e12, 1e11, 4e11, 1e10, 1e-6},
          .card = card,
          .profile = {.ops = {{"Product", 100, 10, 8e12, 1e9}}, .wall_s = 10}};
}

TEST(CardStateTest, CountsOnlyTheReadingsOfItsStretch) {
  const CardState state = StateDuring({.end_s = 6.5, .seconds = 3}, Steady());
  EXPECT_EQ(Describe(state), "Card: up to 56 C, 400 W, 1.20 kJ, 2,000 MHz, GPU-Util 90%.");
  EXPECT_THAT(state.other_processes, Optional(0));
}

TEST(CardStateTest, AShortStretchTakesTheReadingBeforeIt) {
  const CardState state = StateDuring({.end_s = 3.5, .seconds = 0.25}, Steady());
  EXPECT_THAT(state.peak_celsius, Optional(53));
  EXPECT_THAT(state.joules, Optional(100));
  EXPECT_EQ(Describe(StateDuring({.end_s = 0.5, .seconds = 0.25}, Steady())), "");
}

TEST(CardStateTest, TheEnergyCounterBeatsThePowerReadingsUnlessItWasReset) {
  std::vector<CardReading> readings = Steady();
  for (CardReading& reading : readings) reading.joules = 1e6 + 300 * reading.time_s;
  EXPECT_THAT(StateDuring(kWhole, readings).joules, Optional(3000));
  readings.back().joules = 5;
  EXPECT_THAT(StateDuring(kWhole, readings).joules, Optional(4000));
}

TEST(CardStateTest, ALowClockIsThrottlingOnlyWithAReason) {
  std::vector<CardReading> readings = Steady();
  for (CardReading& reading : readings) reading.clock_mhz = 1000;
  EXPECT_EQ(StateDuring(kWhole, readings).throttled_s, 0);
  for (int i = 0; i < 4; ++i) readings[i].is_slowed_by_heat = readings[i].is_slowed_by_power = true;
  const std::vector<Finding> verdict = Verdict(ReportOf(StateDuring(kWhole, readings)));
  ASSERT_EQ(verdict.size(), 2);
  EXPECT_EQ(verdict[0].cause, "throttled");
  EXPECT_THAT(verdict[0].sentence, AllOf(HasSubstr("by heat"), HasSubstr("up to 20% of the time")));
  EXPECT_EQ(verdict[1].cause, "compute");
}

TEST(CardStateTest, AnotherProcessCostsWhatWasMeasuredWhileItWasThere) {
  std::vector<CardReading> readings = Steady();
  for (int i = 2; i < 10; ++i) readings[i].processes = 2;
  const Report report = ReportOf(
      StateDuring({.end_s = 10, .seconds = 10, .working_s = 10, .away_share = 0.5}, readings));
  const std::vector<Finding> verdict = Verdict(report);
  ASSERT_EQ(verdict.size(), 1) << "the ops' times are stretched, and so are not judged";
  EXPECT_EQ(verdict[0].cause, "shared");
  EXPECT_THAT(verdict[0].sentence, HasSubstr("about 40% of the time"));
  EXPECT_THAT(FormatTable(report), HasSubstr("GPU-Util 90%, 1 other process.\n"));
}

TEST(CardStateTest, AnIdleNeighbourCostsNothingAndAHiddenOneIsStillNoticed) {
  std::vector<CardReading> readings = Steady();
  for (CardReading& reading : readings) reading.processes = 3;
  EXPECT_EQ(Verdict(ReportOf(StateDuring(kWhole, readings))).front().cause, "compute");

  for (CardReading& reading : readings) reading.processes = 0;
  const Stretch shared{.end_s = 10, .seconds = 10, .working_s = 8, .away_share = 0.5};
  EXPECT_EQ(StateDuring(shared, readings).other_processes, std::nullopt);
  EXPECT_EQ(StateDuring(shared, readings).shared_s, 4);
  EXPECT_EQ(StateDuring(shared, {}).shared_s, 4);
}

TEST(CardStateTest, StretchesJoinByTheirLengths) {
  const CardState state = Joined({.peak_celsius = 70, .watts = 100, .shared_s = 1}, 3,
                                 {.peak_celsius = 60, .watts = 500, .clock_mhz = 900}, 1);
  EXPECT_EQ(Describe(state), "Card: up to 70 C, 200 W, 800 J, 900 MHz.");
  EXPECT_EQ(state.shared_s, 1);
}

TEST(CardStateTest, SurvivesJson) {
  std::vector<CardReading> readings = Steady();
  readings[0] = {.time_s = 1, .clock_mhz = 1, .top_clock_mhz = 2, .is_slowed_by_power = true};
  for (const CardState& state : {StateDuring(kWhole, readings), CardState()}) {
    const std::string line = FormatJson(ReportOf(state));
    EXPECT_THAT(line, HasSubstr("\"card\":{\"peak_celsius\":"));
    EXPECT_EQ(FormatJson(ParseReport(line)), line);
  }
}

}  // namespace
}  // namespace doppio
