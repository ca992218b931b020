// The wavefront's kernels against the CPU, which runs the layers one after the other.
#include "cumatrix/ops/lstm-wavefront.h"

#include "cumatrix/ops/sums.h"
#include "support/device-fixture.h"
#include "support/matrices.h"
#include "support/random-lstm.h"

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
std::vector<Matrix> RunStack(Device& device, const Stack& stack, std::vector<Matrix>& drawn,
                             const LstmPlan& plan = {}) {
  const auto [cells, layers, streams, steps, carries_state] = stack;
  const int rows = streams * steps;
  RandomLstm random(device, streams, steps, drawn);
  const CuArray<StreamPiece> pieces(device, random.RaggedPieces());
  CuArray<std::byte> exchange(
      device, WavefrontExchangeBytes(plan, cells, layers, rows, /*is_backward=*/true));
  LstmWavefrontOp op{.layer_count = layers,
                     .sequences = {pieces, carries_state},
                     .plan = plan,
                     .exchange = exchange};
  const float scale = 1 / std::sqrt(float(cells));
  for (int i = 0; i < layers; ++i) {
    op.layers[i] = {.memory = random.DrawMemory(cells),
                    .recurrent = random.Draw(4 * cells, cells, scale, true),
                    .from_below = random.Draw(4 * cells, cells, 2 * scale, true),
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
    const MixedView sums = random.Draw(1, 7 * cells, 0);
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
    std::vector<Matrix> drawn;
    const std::vector<Matrix> expected = RunStack(cpu, stack, drawn);
    const std::vector<Matrix> actual = RunStack(device(), stack, drawn, *plan);
    // The two round different values to bfloat16, in every stage.
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_LT(RelativeError(actual[i], expected[i]), 0.005 * stack.layers) << "result " << i;
    EXPECT_TRUE(RunStack(device(), stack, drawn, *plan) == actual);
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
