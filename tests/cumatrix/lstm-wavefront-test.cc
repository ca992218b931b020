// The wavefront's kernels against the CPU, which runs the layers one after the other.
#include "cumatrix/ops/lstm-wavefront.h"

#include <deque>

#include "cumatrix/ops/sums.h"
#include "support/device-fixture.h"
#include "support/matrices.h"

namespace doppio {
namespace {

struct Stack {
  int cells;
  int layers;
  int streams;
  int steps;
  bool carries_state;
};

/// Runs a stack forwards and backwards on ragged streams, and returns everything that it wrote.
std::vector<Matrix> RunStack(Device& device, const Stack& stack, const LstmPlan& plan = {}) {
  const auto [cells, layers, streams, steps, carries_state] = stack;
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
  CuArray<std::byte> exchange(
      device, WavefrontExchangeBytes(plan, cells, layers, rows, /*is_backward=*/true));
  LstmWavefrontOp op{.layer_count = layers,
                     .sequences = {pieces, carries_state},
                     .plan = plan,
                     .exchange = exchange};
  const float scale = 1 / std::sqrt(float(cells));
  for (int i = 0; i < layers; ++i) {
    const MixedView c = random(rows + streams, cells, 1);
    op.layers[i] = {.memory = {.bias = random(1, 4 * cells, 0.5F).Row(0),
                               .peephole_i = random(1, cells, 0.5F).Row(0),
                               .peephole_f = random(1, cells, 0.5F).Row(0),
                               .peephole_o = random(1, cells, 0.5F).Row(0),
                               .gates = random(rows, 4 * cells, 1, true),
                               .c = c.RowRange(streams, rows),
                               .c_before = c.RowRange(0, rows),
                               .m = random(rows, cells, 1, true),
                               .m_diff = random(rows, cells, 1),
                               .c_diff = random(streams, cells, 0),
                               .sums = random(streams, 7 * cells, 0)},
                    .recurrent = random(4 * cells, cells, scale, true),
                    .from_below = random(4 * cells, cells, 2 * scale, true),
                    .clips = {.cell = 1.2F * i, .gate_diff = 0.5F, .cell_diff = 1}};
  }

  std::vector<Matrix> results;
  device.Run(LstmWavefront{op});
  for (int i = 0; i < layers; ++i) {
    const LstmMemory& memory = op.layers[i].memory;
    for (const MatrixView matrix : {memory.gates.values(), memory.c, memory.m.values()})
      results.push_back(ToHost(device, matrix));
  }
  device.Run(SetZero{exchange});
  device.Run(DiffLstmWavefront{op});
  for (int i = 0; i < layers; ++i) {
    const MixedView sums = random(1, 7 * cells, 0);
    device.Run(AddRowSumMat{.x = op.layers[i].memory.sums, .sum = sums.Row(0)});
    results.push_back(ToHost(device, sums));
    results.push_back(RoundedToHost(device, op.layers[i].memory.gates));
  }
  return results;
}

using LstmWavefrontTest = DeviceTest;

TEST_P(LstmWavefrontTest, EveryTilingFollowsTheCpuAndRepeats) {
  if (!HasMixed()) return;
  Device cpu({.use_gpu = "no", .num_threads = 2});
  std::vector<Stack> stacks = {{129, 2, 1, 1, true}, {150, 3, 5, 9, false}};
  if (device().is_gpu()) {
    stacks.insert(stacks.end(), {{250, 4, 13, 7, true},
                                 {301, 2, 29, 6, false},
                                 {512, 2, 3, 41, true},
                                 {640, 3, 7, 5, false},
                                 {799, 2, 4, 20, true},
                                 {1001, 2, 8, 5, true}});
  }
  for (const Stack& stack : stacks) {
    SCOPED_TRACE(fmt::format("{} x {} cells", stack.layers, stack.cells));
    const std::optional<LstmPlan> plan =
        device().is_gpu()
            ? PlanWavefront(device().gpu_limits(), stack.cells, stack.layers, stack.streams)
            : LstmPlan();
    if (!plan) {
      SkipAPart(fmt::format("this GPU has no room for {} x {} cells", stack.layers, stack.cells));
      continue;
    }
    const std::vector<Matrix> expected = RunStack(cpu, stack);
    const std::vector<Matrix> actual = RunStack(device(), stack, *plan);
    // The two round different values to bfloat16, in every stage.
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_LT(RelativeError(actual[i], expected[i]), 0.005 * stack.layers) << "result " << i;
    EXPECT_TRUE(RunStack(device(), stack, *plan) == actual);
  }
}

DOPPIO_ON_ALL_DEVICES(LstmWavefrontTest);

TEST(LstmPlanTest, AWavefrontNeedsAllStagesOnTheCardAndAThreadForEachStream) {
  constexpr GpuLimits kHopper{
      .multiprocessors = 132, .shared_bytes = 227 << 10, .architecture = 90};
  EXPECT_TRUE(PlanWavefront(kHopper, 800, 3, 8));
  EXPECT_FALSE(PlanWavefront(kHopper, 800, 4, 1));
  EXPECT_FALSE(PlanWavefront(kHopper, 800, 2, 9));
  EXPECT_TRUE(PlanWavefront(kHopper, 512, 2, 16));
  EXPECT_FALSE(PlanWavefront(kHopper, 128, 2, 1));  // one block runs a layer of these faster
}

}  // namespace
}  // namespace doppio
