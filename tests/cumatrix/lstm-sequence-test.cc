// The persistent kernels against the CPU, which tests/nnet checks against the plain path.
#include "cumatrix/ops/lstm-sequence.h"

#include "cumatrix/gpu-limits.h"
#include "cumatrix/ops/sums.h"
#include "support/device-fixture.h"
#include "support/matrices.h"
#include "support/random-lstm.h"

namespace doppio {
namespace {

using testing::HasSubstr;

struct Layer {
  int cells;
  int directions;
  int streams;
  int steps;
  int projected = 0;
};

/// Runs a layer forwards and backwards on ragged streams, and returns everything that it wrote.
std::vector<Matrix> RunLayer(Device& device, const Layer& layer, std::vector<Matrix>& drawn,
                             const LstmPlan& plan = {}) {
  const auto [cells, directions, streams, steps, projected] = layer;
  const int fed_back = projected > 0 ? projected : cells;
  const int rows = streams * steps;
  RandomLstm random(device, streams, steps, drawn);
  const CuArray<StreamPiece> pieces(device, random.RaggedPieces());
  LstmSequenceOp op{.direction_count = directions,
                    .sequences = {pieces},
                    .clips = {.cell = 1.2F, .gate_diff = 0.5F, .cell_diff = 1},
                    .plan = plan};
  CuArray<std::byte> exchange(device, directions * op.plan.ExchangeBytes(/*is_backward=*/true));
  op.exchange = exchange;
  for (int d = 0; d < directions; ++d) {
    op.directions[d] = {random.DrawMemory(cells, /*is_reverse=*/d == 1),
                        random.Draw(4 * cells, fed_back, 2 / std::sqrt(float(fed_back)), true)};
    if (projected == 0) continue;
    op.projections[d] = {
        .weights = random.Draw(projected, cells, 1 / std::sqrt(float(cells)), true),
        .r = random.Draw(rows, projected, 1, true),
        .r_diff = random.Draw(rows, projected, 1, true)};
  }

  std::vector<Matrix> results;
  device.Run(LstmSequence{op});
  for (int d = 0; d < directions; ++d) {
    const LstmMemory& memory = op.directions[d].memory;
    for (const MatrixView matrix : {memory.gates.values(), memory.c, memory.m.values()}) {
      results.push_back(ToHost(device, matrix));
    }
    if (projected == 0) continue;
    results.push_back(ToHost(device, op.projections[d].r));
    results.push_back(RoundedToHost(device, op.projections[d].r));
  }
  device.Run(SetZero{exchange});
  device.Run(DiffLstmSequence{op});
  for (int d = 0; d < directions; ++d) {
    const LstmMemory& memory = op.directions[d].memory;
    const MixedView sums = random.Draw(1, 7 * cells, 0);
    device.Run(AddRowSumMat{.x = memory.sums, .sum = sums.Row(0)});
    results.push_back(ToHost(device, sums));
    results.push_back(RoundedToHost(device, memory.gates));
    if (projected > 0) results.push_back(RoundedToHost(device, op.projections[d].r_diff));
  }
  return results;
}

/// The plans of all tilings that are wide enough for the layer, but not twice as wide as that.
std::vector<LstmPlan> PlansFor(const GpuLimits& limits, const Layer& layer) {
  const int fed_back = layer.projected > 0 ? layer.projected : layer.cells;
  std::vector<LstmPlan> plans;
  for (int i = 0; i < std::ssize(kLstmTilings); ++i) {
    const LstmTiling& tiling = kLstmTilings[i];
    if (tiling.projects != (layer.projected > 0) || tiling.width < fed_back ||
        tiling.width > std::max(2 * fed_back, 256))
      continue;
    const LstmPlanOrReason plan =
        PlanLstm(limits, {layer.cells, layer.projected, layer.directions, layer.streams}, i);
    if (const auto* fits = std::get_if<LstmPlan>(&plan)) plans.push_back(*fits);
  }
  return plans;
}

class LstmSequenceTest : public DeviceTest {
 protected:
  /// With `multiprocessors`, as on a card that has no more.
  void ExpectToFollowTheCpuAndRepeat(const std::vector<Layer>& layers, int multiprocessors = 1000) {
    Device cpu({.use_gpu = "no", .num_threads = 2});
    for (const Layer& layer : layers) {
      const std::string name =
          fmt::format("{}/{} cells, {} streams", layer.cells, layer.projected, layer.streams);
      std::vector<LstmPlan> plans(1);
      if (device().is_gpu()) {
        GpuLimits limits = device().gpu_limits();
        limits.multiprocessors = std::min(limits.multiprocessors, multiprocessors);
        plans = PlansFor(limits, layer);
        if (plans.empty()) SkipAPart(fmt::format("this GPU has no plan for {}", name));
      }
      std::vector<Matrix> drawn;
      const std::vector<Matrix> expected = RunLayer(cpu, layer, drawn);
      for (const LstmPlan& plan : plans) {
        SCOPED_TRACE(fmt::format("{}, tiling {}", name, plan.tiling));
        const std::vector<Matrix> actual = RunLayer(device(), layer, drawn, plan);
        // The two round different values to bfloat16, whose last place is up to 0.8%.
        for (size_t i = 0; i < expected.size(); ++i) {
          EXPECT_LT(RelativeError(actual[i], expected[i]), 0.006) << "result " << i;
        }
        EXPECT_TRUE(RunLayer(device(), layer, drawn, plan) == actual);
      }
    }
  }
};

TEST_P(LstmSequenceTest, EveryTilingFollowsTheCpuAndRepeats) {
  if (!HasMixed()) return;
  ExpectToFollowTheCpuAndRepeat({{1, 1, 1, 1}, {37, 2, 5, 9}});
  if (!device().is_gpu()) return;
  // Groups of one stream, of part of a tile, and of several tiles; blocks that are not full.
  ExpectToFollowTheCpuAndRepeat({{64, 2, 301, 5},
                                 {101, 1, 3, 33},
                                 {128, 2, 128, 7},
                                 {129, 2, 7, 11},
                                 {250, 1, 128, 6},
                                 {320, 2, 10, 21},
                                 {333, 2, 41, 6},
                                 {512, 2, 40, 9},
                                 {640, 1, 10, 7},
                                 {799, 1, 67, 5},
                                 {800, 2, 1, 6},
                                 {1001, 1, 4, 5},
                                 {1024, 1, 37, 5}});
}

TEST_P(LstmSequenceTest, SoDoLayersBeyond1024Cells) {
  if (!HasMixed() || !device().is_gpu()) return;
  ExpectToFollowTheCpuAndRepeat({{1031, 2, 11, 5}, {2048, 1, 19, 5}});
}

TEST_P(LstmSequenceTest, SoDoesAProjectionInTheLoop) {
  if (!HasMixed()) return;
  ExpectToFollowTheCpuAndRepeat({{1, 1, 1, 1, 1}, {37, 2, 5, 9, 19}});
  if (!device().is_gpu()) return;
  ExpectToFollowTheCpuAndRepeat({{70, 1, 3, 6, 301},
                                 {1024, 2, 21, 7, 256},
                                 {801, 1, 67, 5, 499},
                                 {2048, 1, 32, 6, 640},
                                 {2101, 2, 35, 5, 250},
                                 {1500, 1, 2, 9, 768}});
}

TEST_P(LstmSequenceTest, SoDoDirectionsThatTakeTurnsOnASmallCard) {
  if (!HasMixed() || !device().is_gpu()) return;
  ExpectToFollowTheCpuAndRepeat({{500, 2, 21, 6}, {600, 2, 9, 6, 200}}, /*multiprocessors=*/20);
}

DOPPIO_ON_ALL_DEVICES(LstmSequenceTest);

constexpr GpuLimits kHopper{.multiprocessors = 132, .shared_bytes = 227 << 10, .architecture = 90};
constexpr GpuLimits kSmallAda{.multiprocessors = 58, .shared_bytes = 99 << 10, .architecture = 80};

TEST(LstmPlanTest, CoversEveryCellAndStreamWithBlocksThatAllFit) {
  const auto check = [](const GpuLimits& limits, const LstmSize& size) {
    const LstmPlanOrReason chosen = PlanLstm(limits, size);
    const auto* plan = std::get_if<LstmPlan>(&chosen);
    if (plan == nullptr) {
      ASSERT_TRUE(size.cells > 800 || size.streams > 10) << size.cells;
      return;
    }
    const LstmTiling& tiling = kLstmTilings[plan->tiling];
    ASSERT_GE(plan->group_blocks * tiling.block_cells, size.cells);
    ASSERT_LE(tiling.projects ? size.projected : plan->group_blocks * tiling.block_cells,
              tiling.width);
    ASSERT_TRUE(size.projected > 0 || !tiling.projects);
    ASSERT_GE(plan->groups * plan->group_streams, size.streams);
    ASSERT_LE(plan->tile_streams, tiling.most_tile_streams());
    ASSERT_LE(tiling.SharedBytes(plan->tile_streams), limits.shared_bytes);
    ASSERT_LT((plan->groups - 1) * plan->group_streams, size.streams);
    const LstmPlan backward = PlanBackward(limits, *plan, size.streams);
    ASSERT_LE(backward.groups, plan->groups);
    ASSERT_EQ(CeilDiv(size.streams, backward.group_streams), backward.groups);
    ASSERT_LE(backward.tile_streams, tiling.most_tile_streams());
    ASSERT_LE(tiling.SharedBytes(backward.tile_streams), limits.shared_bytes);
    if (tiling.is_alone()) return;
    ASSERT_LE(2 / plan->launches * plan->groups * plan->group_blocks, limits.multiprocessors);
  };
  for (int cells = 1; cells <= 4300; cells += 31) {
    for (const int streams : {1, 4, 10, 40, 64, 127, 128}) {
      for (const int projected : {0, 200, 640}) {
        check(kHopper, {cells, projected, 2, streams});
        check(kSmallAda, {cells, projected, 2, streams});
      }
    }
  }
}

TEST(LstmPlanTest, TheBackwardPassOfALargeBatchLeavesRoomForTheGradients) {
  const auto groups = [](int streams) {
    const auto plan = std::get<LstmPlan>(PlanLstm(kHopper, {512, 256, 2, streams}));
    return std::pair(plan.groups, PlanBackward(kHopper, plan, streams).groups);
  };
  EXPECT_EQ(groups(40), std::pair(4, 3));
  EXPECT_EQ(groups(12), std::pair(4, 4));
}

TEST(LstmPlanTest, FoldsAProjectionUnlessItIsNarrow) {
  const auto projects = [](const GpuLimits& limits, const LstmSize& size) {
    return kLstmTilings[std::get<LstmPlan>(PlanLstm(limits, size)).tiling].projects;
  };
  EXPECT_FALSE(projects(kHopper, {800, 512, 1, 4}));
  EXPECT_TRUE(projects(kHopper, {2048, 640, 1, 32}));
  EXPECT_TRUE(projects(kSmallAda, {1024, 256, 1, 16}));
}

TEST(LstmPlanTest, SaysWhyALayerDoesNotFit) {
  const auto reason = [](const GpuLimits& limits, int cells, int streams = 4) {
    return std::get<std::string>(PlanLstm(limits, {cells, 0, 2, streams}));
  };
  EXPECT_THAT(reason(kHopper, 2049), HasSubstr("too wide"));
  EXPECT_THAT(reason(kHopper, 2048, 512), HasSubstr("faster for so many streams"));
  EXPECT_THAT(reason({40, 227 << 10, 90}, 1536),
              HasSubstr("need 96 multiprocessors, and we have 40"));
  EXPECT_THAT(reason({128, 16 << 10, 80}, 1024), HasSubstr("shared memory"));
  EXPECT_THAT(reason({40, 64 << 10, 75}, 128), HasSubstr("Ampere"));
}

}  // namespace
}  // namespace doppio
