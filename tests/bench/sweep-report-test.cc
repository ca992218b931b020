#include "bench/sweep-report.h"

#include <gmock/gmock.h>

namespace doppio {
namespace {

using testing::HasSubstr;
using testing::Optional;

constexpr Peaks kPeaks{1e12, 1e11, 1e12, 0, 1e-6};

/// Each row has a step's seconds on 1 thread, on 8, and on a GPU. The batch doubles from row to
/// row.
Sweep SweepOf(const std::vector<std::array<double, 3>>& rows) {
  Sweep sweep{.devices = {{"CPU", "fp32", 1, kPeaks},
                          {"CPU", "fp32", 8, kPeaks},
                          {"Card", "mixed", 0, kPeaks}}};
  for (int device = 0; device < 3; ++device) {
    for (size_t r = 0; r < rows.size(); ++r) {
      const int batch = 1 << r;
      sweep.points.push_back({device, {0, batch, 0}, {"", 5, rows[r][device], 1e6 * batch, 1e3}});
    }
  }
  return sweep;
}

TEST(SweepReportTest, SpeedUpsAreOverOneThreadAndOverTheMost) {
  const Sweep sweep = SweepOf({{12, 3, 1}});
  const SpeedUp threads = SpeedUpOf(sweep, sweep.points[1]);
  EXPECT_THAT(threads.over_one_thread, Optional(4));
  EXPECT_THAT(threads.efficiency, Optional(0.5));
  const SpeedUp gpu = SpeedUpOf(sweep, sweep.points[2]);
  EXPECT_THAT(gpu.over_one_thread, Optional(12));
  EXPECT_THAT(gpu.over_most_threads, Optional(3));
  EXPECT_EQ(gpu.efficiency, std::nullopt);
}

TEST(SweepReportTest, TheGpuOvertakesWhereItStaysAheadOfTheBestCpu) {
  // It wins the first by chance, and loses the second to one thread.
  const Sweep sweep = SweepOf({{3, 3, 2}, {1, 4, 2}, {9, 3, 2}, {18, 5, 2}});
  EXPECT_EQ(FindCrossover(sweep).value_or(SweepPoint{}).size.batch, 4);
  EXPECT_THAT(FormatSweep(sweep), HasSubstr("The GPU is faster from 4.00 MFLOP a step on"));
  EXPECT_THAT(FormatSweep(SweepOf({{3, 3, 2}, {9, 1, 2}})), HasSubstr("has not overtaken"));
}

}  // namespace
}  // namespace doppio
