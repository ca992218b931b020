// The persistent kernels against the CPU, which tests/nnet checks against the plain path.
#include "cumatrix/ops/lstm-sequence.h"

#include <deque>

#include "cumatrix/gpu-limits.h"
#include "cumatrix/ops/sums.h"
#include "support/device-fixture.h"
#include "support/matrices.h"

namespace doppio {
namespace {

using testing::HasSubstr;

struct Layer {
  int cells;
  int directions;
  int streams;
  int steps;
};

/// Runs a layer forwards and backwards on ragged streams, and returns everything that it wrote.
std::vector<Matrix> RunLayer(Device& device, const Layer& layer) {
  const auto [cells, directions, streams, steps] = layer;
  const int rows = streams * steps;
  int seed = 0;
  std::deque<MixedMatrix> kept;
  const auto random = [&](int height, int width, float stddev, bool with_rounded = false) {
    const MixedView matrix = kept.emplace_back(device, height, width, with_rounded).view();
    const Matrix host = RandomMatrix(height, width, ++seed, 1);
    device.Run(CopyH2D{.from = host, .to = matrix.values()});
    device.Run(AddMat{.alpha = stddev, .x = matrix, .beta = 0, .y = matrix});
    return matrix;
  };

  std::vector<StreamPiece> host_pieces(streams);
  for (int s = 0; s < streams; ++s) host_pieces[s].length = steps - s * 3 % (steps + 1);
  const CuArray<StreamPiece> pieces(device, host_pieces);
  LstmSequenceOp op{.direction_count = directions,
                    .sequences = {pieces},
                    .clips = {.cell = 1.2F, .gate_diff = 0.5F, .cell_diff = 1}};
  if (device.is_gpu())
    op.plan = std::get<LstmPlan>(PlanLstm(device.gpu_limits(), cells, directions, streams));
  CuArray<std::byte> exchange(device, directions * op.plan.ExchangeBytes(/*is_backward=*/true));
  op.exchange = exchange;
  for (int d = 0; d < directions; ++d) {
    const MixedView c = random(rows + streams, cells, 1);
    op.directions[d] = {{.is_reverse = d == 1,
                         .bias = random(1, 4 * cells, 0.5F).Row(0),
                         .peephole_i = random(1, cells, 0.5F).Row(0),
                         .peephole_f = random(1, cells, 0.5F).Row(0),
                         .peephole_o = random(1, cells, 0.5F).Row(0),
                         .gates = random(rows, 4 * cells, 1, true),
                         .c = c.RowRange(d == 1 ? 0 : streams, rows),
                         .c_before = c.RowRange(d == 1 ? streams : 0, rows),
                         .m = random(rows, cells, 1, true),
                         .m_diff = random(rows, cells, 1),
                         .c_diff = random(streams, cells, 0),
                         .sums = random(streams, 7 * cells, 0)},
                        random(4 * cells, cells, 2 / std::sqrt(float(cells)), true)};
  }

  std::vector<Matrix> results;
  device.Run(LstmSequence{op});
  for (int d = 0; d < directions; ++d) {
    const LstmMemory& memory = op.directions[d].memory;
    for (const MatrixView matrix : {memory.gates.values(), memory.c, memory.m.values()}) {
      results.push_back(ToHost(device, matrix));
    }
  }
  device.Run(SetZero{exchange});
  device.Run(DiffLstmSequence{op});
  for (int d = 0; d < directions; ++d) {
    const LstmMemory& memory = op.directions[d].memory;
    const MixedView sums = random(1, 7 * cells, 0);
    device.Run(AddRowSumMat{.x = memory.sums, .sum = sums.Row(0)});
    results.push_back(ToHost(device, sums));
    results.push_back(RoundedToHost(device, memory.gates));
  }
  return results;
}

using LstmSequenceTest = DeviceTest;

TEST_P(LstmSequenceTest, EveryTilingFollowsTheCpuAndRepeats) {
  if (!HasMixed()) return;
  Device cpu({.use_gpu = "no", .num_threads = 2});
  std::vector<Layer> layers = {{1, 1, 1, 1}, {37, 2, 5, 9}};
  if (device().is_gpu()) {
    // Groups of one stream, of part of a tile, and of several tiles; blocks that are not full.
    layers.insert(layers.end(), {{64, 2, 301, 5},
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
  for (const Layer& layer : layers) {
    SCOPED_TRACE(fmt::format("{} cells, {} streams", layer.cells, layer.streams));
    if (device().is_gpu() &&
        PlanLstm(device().gpu_limits(), layer.cells, layer.directions, layer.streams).index() !=
            0) {
      SkipAPart(fmt::format("this GPU has no plan for {} cells and {} streams", layer.cells,
                            layer.streams));
      continue;
    }
    const std::vector<Matrix> expected = RunLayer(cpu, layer);
    const std::vector<Matrix> actual = RunLayer(device(), layer);
    // The two round different values to bfloat16, whose last place is up to 0.8%.
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_LT(RelativeError(actual[i], expected[i]), 0.006) << "result " << i;
    }
    EXPECT_TRUE(RunLayer(device(), layer) == actual);
  }
}

DOPPIO_ON_ALL_DEVICES(LstmSequenceTest);

constexpr GpuLimits kHopper{.multiprocessors = 132, .shared_bytes = 227 << 10, .architecture = 90};

TEST(LstmPlanTest, CoversEveryCellAndStreamWithBlocksThatAllFit) {
  for (int cells = 1; cells <= 1024; cells += 31) {
    for (const int streams : {1, 4, 10, 40, 64, 127, 128}) {
      const auto plan = std::get<LstmPlan>(PlanLstm(kHopper, cells, 2, streams));
      const LstmTiling& tiling = kLstmTilings[plan.tiling];
      ASSERT_GE(plan.group_blocks * tiling.block_cells, cells);
      ASSERT_LE(plan.group_blocks * tiling.block_cells, tiling.width);
      ASSERT_GE(plan.groups * plan.group_streams, streams);
      ASSERT_LE(plan.tile_streams, tiling.most_tile_streams());
      ASSERT_LT((plan.groups - 1) * plan.group_streams, streams);
      ASSERT_LE(2 * plan.groups * plan.group_blocks, kHopper.multiprocessors);
    }
  }
}

TEST(LstmPlanTest, SaysWhyALayerDoesNotFit) {
  const auto reason = [](const GpuLimits& limits, int cells) {
    return std::get<std::string>(PlanLstm(limits, cells, 2, 4));
  };
  EXPECT_THAT(reason(kHopper, 1025), HasSubstr("at most 1024"));
  EXPECT_THAT(reason({40, 227 << 10, 90}, 800),
              HasSubstr("need 50 multiprocessors, and we have 40"));
  EXPECT_THAT(reason({128, 16 << 10, 80}, 1024), HasSubstr("shared memory"));
  EXPECT_THAT(reason({40, 64 << 10, 75}, 128), HasSubstr("Ampere"));
}

}  // namespace
}  // namespace doppio
