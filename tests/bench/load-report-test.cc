#include "bench/load-report.h"

#include <gmock/gmock.h>

#include "profile/json.h"

namespace doppio {
namespace {

using testing::HasSubstr;

/// Ten seconds at each temperature.
Load LoadAt(const std::vector<double>& temperatures) {
  Load load{.device = "Card", .precision = "mixed", .limit_celsius = 87, .limit_watts = 700};
  for (const double celsius : temperatures) {
    load.intervals.push_back({10.0 * (load.intervals.size() + 1),
                              10,
                              5e15,
                              {.peak_celsius = celsius, .peak_watts = 600, .watts = 580}});
  }
  return load;
}

TEST(LoadReportTest, ThresholdsLieALittleAboveASettledLoad) {
  const Load load = LoadAt({50, 68, 70, 70, 71});
  const std::string text = FormatLoad(load);
  EXPECT_THAT(text, HasSubstr("on Card, mixed: 500 TFLOP/s\n"));
  EXPECT_THAT(text, testing::EndsWith(" --warn-temperature=76 --warn-power=630\n"));
  const Json json = Json::parse(FormatLoadJson(load));
  EXPECT_EQ(json["card"]["joules"], 50 * 580);
  EXPECT_EQ(json["has_settled"], true);
}

TEST(LoadReportTest, AWarningComesBeforeTheCardThrottles) {
  EXPECT_EQ(ThresholdsAfter(LoadAt({85})).celsius, 86);
}

TEST(LoadReportTest, SaysWhenTheLoadWasTooShort) {
  EXPECT_THAT(FormatLoad(LoadAt({50, 60, 65})), HasSubstr("still have been rising"));
  EXPECT_THAT(FormatLoad(LoadAt({50, 50})), HasSubstr("still have been rising"));
}

}  // namespace
}  // namespace doppio
