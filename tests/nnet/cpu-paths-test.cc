// The CPU's fused paths against the plain one, which runs on one thread with OpenBLAS and no
// chosen vector instructions.
#include "support/instruction-set-fixture.h"
#include "support/matrices.h"
#include "train/loop/training-step.h"

namespace doppio {
namespace {

constexpr int kSteps = 5;
constexpr int kClasses = 19;

/// How two batches of ragged streams, the second of which continues the first, move each array.
std::vector<Matrix> Moves(const std::string& prototype, int streams, const DeviceOptions& options,
                          bool fuse) {
  Device device(options);
  Nnet nnet = Nnet::FromPrototype(prototype, 3);
  std::vector<Matrix> moves;
  for (const Parameter* parameter : nnet.Parameters()) moves.push_back(parameter->ToHost());

  const int rows = kSteps * streams;
  TrainingStep step(device, nnet, ObjectiveFor("xent", nnet, 0, fuse),
                    {.learn_rate = 0.01F, .momentum = 0.5F}, {.fuse = fuse});
  step.Reserve({rows, streams});
  for (const int batch : {0, 1}) {
    std::vector<StreamPiece> pieces(streams);
    for (int s = 0; s < streams; ++s) {
      pieces[s] = {.length = kSteps - batch * s % kSteps, .continues = batch * (s + 1) % 2};
    }
    std::vector<FrameTarget> frames;
    std::vector<PosteriorEntry> entries;
    for (int r = 0; r < rows; ++r) {
      frames.push_back({r, 1, r / streams < pieces[r % streams].length ? 1.0F : 0.0F});
      entries.push_back({r % kClasses, 1});
    }
    CopyAndRound(device, RandomMatrix(rows, nnet.input_dim(), batch), step.Input(rows, streams));
    step.Run({frames, entries}, {.sequences = {pieces, true}, .is_training = true});
  }
  for (size_t p = 0; p < moves.size(); ++p) {
    const Matrix after = nnet.Parameters()[p]->ToHost();
    device.Run(AddMat{.x = after, .beta = -1, .y = moves[p]});
  }
  return moves;
}

class CpuPathsTest : public InstructionSetTest {
 protected:
  /// `layers` lead from 13 inputs to `width` outputs.
  void Check(const std::string& layers, int width, int streams) {
    SCOPED_TRACE(layers);
    const std::string prototype = fmt::format(
        "{0}\n<AffineTransform> <InputDim> {1} <OutputDim> {2} <ParamStddev> 0.3\n"
        "<Softmax> <InputDim> {2} <OutputDim> {2}",
        layers, width, kClasses);
    setenv("DOPPIO_CPU_LIMIT", "portable", 1);
    const auto plain = Moves(prototype, streams, {.use_gpu = "no", .num_threads = 1}, false);
    SetUp();
    for (const std::string precision : {"fp32", "mixed"}) {
      // 7 threads make several groups of streams, or several members of a group, and leave some
      // out.
      for (const int threads : {1, 7}) {
        const auto fused = Moves(prototype, streams, {"no", precision, threads}, true);
        // In fp32 a move is a small difference of rounded values; bfloat16 has 8 bits.
        for (size_t p = 0; p < plain.size(); ++p) {
          EXPECT_LT(RelativeError(fused[p], plain[p]), precision == "fp32" ? 2e-4 : 0.03)
              << "array " << p << ", " << precision << ", " << threads << " threads";
        }
      }
    }
  }
};

TEST_P(CpuPathsTest, FeedForward) {
  Check(R"(<AffineTransform> <InputDim> 13 <OutputDim> 257 <BiasMean> 0 <MaxNorm> 0.4
           <Sigmoid> <InputDim> 257 <OutputDim> 257
           <AffineTransform> <InputDim> 257 <OutputDim> 71 <BiasMean> 0
           <Tanh> <InputDim> 71 <OutputDim> 71)",
        71, 23);
}

TEST_P(CpuPathsTest, SmallLstmsShareTheirStreams) {
  Check("<BlstmProjected> <InputDim> 13 <OutputDim> 70 <CellDim> 67 <ParamRange> 0.3", 70, 17);
  Check("<Lstm> <InputDim> 13 <OutputDim> 61 <ParamRange> 0.3", 61, 17);
}

TEST_P(CpuPathsTest, LargeLstmsShareTheirCells) {
  Check("<LstmProjected> <InputDim> 13 <OutputDim> 131 <CellDim> 333", 131, 3);
  Check("<Blstm> <InputDim> 13 <OutputDim> 454", 454, 2);
}

TEST_P(CpuPathsTest, AWideProjectionIsFolded) {
  Check("<LstmProjected> <InputDim> 13 <OutputDim> 41 <CellDim> 19 <ParamRange> 0.3", 41, 5);
  Check("<BlstmProjected> <InputDim> 13 <OutputDim> 82 <CellDim> 19 <ParamRange> 0.3", 82, 5);
}

DOPPIO_ON_ALL_INSTRUCTION_SETS(CpuPathsTest);

}  // namespace
}  // namespace doppio
