#include "bench/overlap.h"

#include <gmock/gmock.h>

#include "profile/json.h"
#include "support/device-fixture.h"

namespace doppio {
namespace {

constexpr Peaks kPeaks{.flops_per_s = 100e12,
                       .memory_bytes_per_s = 1e12,
                       .cache_bytes_per_s = 4e12,
                       .op_seconds = 2e-6};

/// On two streams, the pair reaches these shares of the peaks.
OverlapPoint Point(double one_us, double two_us, double of_flops, double of_memory) {
  const double seconds = 1e-6 * two_us;
  return {.size = {512, 256, 0},
          .pair = {"", 2, seconds, seconds * of_flops * kPeaks.flops_per_s,
                   seconds * of_memory * kPeaks.memory_bytes_per_s},
          .one_stream_s = 1e-6 * one_us};
}

TEST(OverlapRulesTest, NamesWhatStopsTheTwo) {
  EXPECT_EQ(WhatStops(Point(100, 55, 0.9, 0), kPeaks), "nothing");
  EXPECT_EQ(WhatStops(Point(100, 95, 0.9, 0.2), kPeaks), "compute");
  EXPECT_EQ(WhatStops(Point(100, 95, 0.1, 0.8), kPeaks), "memory");
  EXPECT_EQ(WhatStops(Point(5, 5, 0.01, 0.01), kPeaks), "launches");
  OverlapPoint crowded = Point(100, 95, 0.3, 0.3);
  EXPECT_EQ(WhatStops(crowded, kPeaks), "multiprocessors");
  crowded.kernels = {{"Op", {.grid = {100, 1, 1}, .room = 132, .scarcest = "shared memory"}}};
  EXPECT_EQ(WhatStops(crowded, kPeaks), "shared memory");
}

TEST(OverlapRulesTest, TextAndJsonAgree) {
  const OverlapSweep sweep{
      "op:AddMatMat", {"Card", "mixed", 0, kPeaks}, {Point(50, 40, 0.7, 0), Point(50, 60, 0.7, 0)}};
  EXPECT_THAT(FormatOverlap(sweep),
              testing::ContainsRegex("\n512 +256 +50.0 +40.0 +40% +70.0 +70% +compute\n"));
  const Json points = Json::parse(FormatOverlapJson(sweep))["points"];
  EXPECT_NEAR(points[0]["overlap"], 0.4, 1e-9);
  EXPECT_EQ(points[1]["overlap"], 0) << "two streams that are slower";
}

using OverlapTest = DeviceTest;

TEST_P(OverlapTest, TimesBothConvolutionsBothWays) {
  const OverlapPoint point =
      MeasureOverlap(device(), Subject("op:Convolution", true, true), {16, 3, 0}, 0);
  EXPECT_EQ(point.pair.calls, 4);
  EXPECT_EQ(point.pair.flops, 2 * 2 * (3 * 33) * 88 * 16);
  EXPECT_GT(point.pair.seconds, 0);
  EXPECT_GT(point.one_stream_s, 0);
  EXPECT_EQ(point.kernels.empty(), !device().is_gpu());
}

DOPPIO_ON_ALL_DEVICES(OverlapTest);

}  // namespace
}  // namespace doppio
