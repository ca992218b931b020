// TDNNs and other graphs, through the programs.
#include "io/table-reader.h"
#include "nnet/nnet.h"
#include "optimizer/parameter.h"
#include "support/device-fixture.h"
#include "support/matrices.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kTwoHeads =
    "net:8,tdnn:32,tdnnf:32/8,subsample:3,tdnnf:32/8,bottleneck:16,head:output,prefinal:32/"
    "16,softmax:5,head:output-xent,softmax:5";

class TdnnTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    WriteCorpus(Path("data"), {700, 1, 333, 20, 912, 151, 640, 150}, 8, 5);
  }

  std::string Train(std::string_view flags, std::string_view models = "init model") {
    return Succeed(fmt::format("nnet-train {} {} ark:data.feats ark:data.ali {}", GpuFlag(), flags,
                               models))
        .err;
  }
  void Forward(std::string_view flags, std::string_view model, std::string_view out) {
    Succeed(fmt::format("nnet-forward {} --precision=fp32 {} {} ark:data.feats ark:{}", GpuFlag(),
                        flags, model, out));
  }
};

TEST_P(TdnnTest, BothHeadsLearnOnFusedOps) {
  Succeed(fmt::format("nnet-initialize {} init", kTwoHeads));
  const std::string log = Train("--num-streams=4 --batch-size=10 --max-iters=12");
  EXPECT_THAT(log, AllOf(HasSubstr("SumMoments"), HasSubstr("BatchNorm+AddMat"),
                         HasSubstr("DiffBatchNorm+DiffRelu"), HasSubstr("OrthogonalCorrection"),
                         Not(HasSubstr("Splice")), HasSubstr("Loss 2, AvgLoss")));
  for (const std::string head : {"output", "output-xent"}) {
    Forward("--repeat-frames --output=" + head, "model", "scores");
    const std::string accuracy = Succeed("compute-frame-accuracy ark:scores ark:data.ali").out;
    EXPECT_GT(std::stod(accuracy.substr(accuracy.find_first_of("0123456789"))), 70) << accuracy;
  }
}

TEST_P(TdnnTest, OddWidthsStayOnTheFusedOps) {
  if (!device().is_gpu() || !HasMixed()) return;
  Succeed("nnet-initialize net:8,tdnn:67,tdnnf:67/13,tdnnf:67/13,softmax:5 init");
  const std::string log = Train("--precision=mixed --num-streams=4 --batch-size=10");
  EXPECT_THAT(log, HasSubstr("\nPadColumnBlocks "));
  EXPECT_EQ(log.find("\nAddVecToRows+Relu") == std::string::npos, FusesMixed()) << log;
  // The plain ops read the weights themselves, and the fused ones their padded copy.
  Forward("--fuse=false", "model", "plain");
  Forward("--precision=mixed", "model", "fused");
  const auto first = [&](const char* name) {
    return (*SequentialReader<Matrix>("ark:" + Path(name)).begin()).value;
  };
  EXPECT_LT(RelativeError(first("fused"), first("plain")), 0.02);  // bfloat16 has 8 bits
}

TEST_P(TdnnTest, StatisticsThatLagBehindAFewLargeStepsAreMeasuredAgain) {
  Succeed("nnet-initialize net:8,6*tdnn:256,softmax:5 init");
  EXPECT_THAT(Train("--learn-rate=0.01 --optimizer=adamw --num-streams=8"),
              HasSubstr("measured again"));
  const std::string log = Train("--cross-validate=true", "model");
  EXPECT_LT(std::stod(log.substr(log.find("AvgLoss: ") + 9)), 2.7) << log;
}

// A chunk that saw anything but its true neighbours would score differently.
TEST_P(TdnnTest, ChunksOfAnySizeScoreAsWholeUtterancesDo) {
  Succeed(
      "nnet-initialize net:8,splice:1 transform && nnet-initialize "
      "net:24,tdnn:16/-4/0/3,subsample:2,tdnnf:16/4,softmax:5 init");
  const auto loss = [&](const std::string& flags) {
    return LastNumberAfter(
        Train("--cross-validate --precision=fp32 --feature-transform=transform " + flags, "init"),
        "AvgLoss: ");
  };
  const double whole = loss("--batching=utterances --num-streams=3");
  for (const char* flags :
       {"", "--batch-size=1", "--batch-size=7 --num-streams=3 --fuse=false", "--batching=chunks"})
    EXPECT_NEAR(loss(flags), whole, 1e-5 * whole) << flags;
}

TEST_P(TdnnTest, ABatchNormLeavesTheStatisticsOfTheRealFrames) {
  Succeed(
      "nnet-initialize net:8,batchnorm,softmax:5 init && compute-cmvn-stats ark:data.feats - | "
      "cmvn-to-nnet - cmvn");
  Train("--batching=utterances --num-streams=8");
  const std::vector<Matrix> norm = ReadParameters(Path("model"));
  const std::vector<Matrix> cmvn = ReadParameters(Path("cmvn"));
  for (int c = 0; c < 8; ++c) {
    EXPECT_NEAR(norm[0](0, c), -cmvn[0](0, c), 1e-4);
    EXPECT_NEAR(norm[1](0, c) * cmvn[1](0, c) * cmvn[1](0, c), 1, 1e-4);
  }
  EXPECT_EQ(norm[2](0, 0), 2907);

  Succeed("nnet-set-learnrate --components=1 --coef=0 model frozen");
  Train("", "frozen tuned");
  EXPECT_EQ(ReadParameters(Path("tuned"))[0], norm[0]);
}

TEST_P(TdnnTest, BottlenecksBecomeSemiOrthogonal) {
  Succeed("nnet-initialize net:8,bottleneck:24,tdnnf:24/7,softmax:5 init");
  Train("--learn-rate=1e-6 --num-streams=2 --batch-size=10 --precision=fp32");
  const std::vector<Matrix> parameters = ReadParameters(Path("model"));
  for (const Matrix& m : std::span(parameters).first(2)) {
    const bool is_wide = m.rows() < m.cols();
    const auto dot = [&](int i, int j) {
      double sum = 0;
      for (int k = 0; k < std::max(m.rows(), m.cols()); ++k)
        sum += is_wide ? m(i, k) * m(j, k) : m(k, i) * m(k, j);
      return sum;
    };
    for (int i = 0; i < std::min(m.rows(), m.cols()); ++i) {
      for (int j = 0; j <= i; ++j) EXPECT_NEAR(dot(i, j) / dot(0, 0), i == j ? 1 : 0, 1e-3);
    }
  }
}

TEST_P(TdnnTest, AnLstmAboveItCarriesItsStateAndOneBelowNeedsWholeUtterances) {
  Succeed("nnet-initialize net:8,tdnn:16,lstm:8,subsample:2,lstm:8,softmax:5 init");
  Train("");
  Forward("--chunk-size=0", "model", "whole");
  Forward("--chunk-size=14 --num-streams=3", "model", "chunks");
  EXPECT_LT(TableError(Path("chunks"), Path("whole")), 1e-5);

  Succeed("nnet-initialize net:8,lstm:8,tdnn:16,softmax:5 init");
  Train("--num-streams=2");
  Forward("--num-streams=1", "model", "alone");
  Forward("--num-streams=5", "model", "together");
  EXPECT_LT(TableError(Path("together"), Path("alone")), 1e-5);
  EXPECT_THAT(Failure("nnet-forward --chunk-size=9 model ark:data.feats ark:out"),
              HasSubstr("every LSTM above"));
  EXPECT_THAT(Failure("nnet-train --batching=chunks ark:data.feats ark:data.ali init out"),
              HasSubstr("can't carry its state"));
}

DOPPIO_ON_ALL_DEVICES(TdnnTest);

using GraphProgramsTest = SandboxTest;

TEST_F(GraphProgramsTest, CopiesCutsAndJoinsGraphs) {
  WriteCorpus(Path("data"), {40, 9}, 8, 5);
  Succeed(fmt::format(
      "nnet-initialize {} model && nnet-copy --binary=false model text && nnet-copy model copy",
      kTwoHeads));
  EXPECT_EQ(ReadFile("copy"), ReadFile("model"));
  EXPECT_THAT(
      Succeed("nnet-info text").out,
      AllOf(HasSubstr("left-context 5\n"), HasSubstr("output output-xent : dim 5"),
            HasSubstr("from 3,7 <Scales> 0.66 1"), HasSubstr("frame-subsampling-factor 3")));
  Succeed(
      "nnet-forward --output=output-xent model ark:data.feats ark:expected && nnet-copy "
      "--outputs=output-xent text head && "
      "nnet-copy --remove-last-components=2 head trunk && nnet-copy --remove-first-components=15 "
      "head top && "
      "nnet-concat trunk top joined && nnet-forward joined ark:data.feats ark:actual");
  EXPECT_LT(TableError(Path("actual"), Path("expected")), 1e-5);
  EXPECT_THAT(Failure("nnet-copy --remove-first-components=4 model out"),
              HasSubstr("'3' would go, but the rest"));
  EXPECT_THAT(Failure("nnet-forward --output=output-xnet model ark:data.feats ark:out"),
              HasSubstr("did you mean 'output-xent'"));
  EXPECT_THAT(Failure("nnet-forward --frame-subsampling-factor=2 model ark:data.feats ark:out"),
              HasSubstr("must be a multiple"));
  EXPECT_THAT(Failure("nnet-forward --feature-transform=trunk top ark:data.feats ark:out"),
              HasSubstr("must be a chain"));
  EXPECT_THAT(Failure("nnet-train-frmshuff ark:data.feats ark:data.post model out"),
              HasSubstr("can't train on single frames"));
}

TEST_F(GraphProgramsTest, NoHeadDependsOnWhichOthersRun) {
  Succeed("nnet-initialize net:4,lstm:8,head:a,tdnn:8,softmax:3,head:b,tdnn:4,softmax:3 model");
  EXPECT_THAT(
      Failure("nnet-initialize net:4,lstm:8,head:a,softmax:3,head:b,tdnn:8,softmax:3 model"),
      HasSubstr("other frames for the output 'a' alone"));
  EXPECT_THAT(Failure("nnet-initialize net:4,tdnn:8,softmax:3,head:b,softmax:3 model"),
              HasSubstr("Put head:output in front"));
}

TEST_F(GraphProgramsTest, TheLogitsKeepTheSoftmaxsOffset) {
  WriteFile(
      "proto",
      "<AddShift> <InputDim> 2 <OutputDim> 2\n<From> 1@1 <Softmax> <InputDim> 2 <OutputDim> 2\n");
  Succeed("nnet-initialize proto model");
  EXPECT_THAT(Succeed("echo 'u [ 1 2 ; 3 4 ; 5 6 ]' | nnet-forward --no-softmax model ark:- "
                      "ark,t:- | tr -d ' \\n'")
                  .out,
              HasSubstr("[345656]"));
}

TEST_F(GraphProgramsTest, JoinedModelsMultiplyTheirSubsamplingAndFrozenHeadsAreRefused) {
  WriteCorpus(Path("small"), {60, 60}, 4, 4);
  const std::string train = " | nnet-train ark:small.feats ark:small.ali - ";
  Succeed("nnet-initialize net:4,subsample:3,softmax:4 -" + train + "a");
  Succeed("nnet-initialize net:4,subsample:2,softmax:4 -" + train + "b");
  EXPECT_THAT(
      Succeed(
          "nnet-concat a b - | nnet-forward - ark:small.feats ark:- | feat-to-len ark:- ark,t:-")
          .out,
      HasSubstr(" 10"));
  EXPECT_THAT(Failure("nnet-initialize net:4,head:a,softmax:4,head:b,softmax:4 - | "
                      "nnet-set-learnrate --components=1 --coef=0 - - | nnet-train "
                      "--objective-function=a=xent ark:small.feats ark:small.ali - c"),
              HasSubstr("nothing to train"));
}

TEST_F(GraphProgramsTest, AnLstmKeepsItsFramesWhenTheSubsampleAboveItGoes) {
  WriteCorpus(Path("small"), {60, 60}, 4, 4);
  Succeed(
      "nnet-initialize net:4,lstm:4,subsample:3,softmax:4 - | nnet-train ark:small.feats "
      "ark:small.ali - a");
  EXPECT_THAT(Succeed("nnet-copy --remove-last-components=3 a - | nnet-forward - ark:small.feats "
                      "ark:- | feat-to-len ark:- ark,t:-")
                  .out,
              HasSubstr(" 60"));
  EXPECT_THAT(Failure("echo '<Nnet3> input-node' | nnet-info -"), HasSubstr("nnet3-to-nnet"));
}

TEST_F(GraphProgramsTest, AWrongGraphIsRefusedWithItsPlace) {
  const auto refusal = [&](std::string_view lines) {
    WriteFile("proto", fmt::format("<Node> first <Tanh> <InputDim> 4 <OutputDim> 4\n{}\n", lines));
    return Failure("nnet-initialize proto model");
  };
  const std::string tanh = " <Tanh> <InputDim> 4 <OutputDim> 4";
  const std::string sum = " <Sum> <InputDim> 4 <OutputDim> 4";
  EXPECT_THAT(refusal("<From> frist" + tanh),
              AllOf(HasSubstr("line 2"), HasSubstr("did you mean 'first'")));
  EXPECT_THAT(refusal("<Node> first" + tanh), HasSubstr("'first' is taken"));
  EXPECT_THAT(refusal("<From> input" + tanh),
              HasSubstr("component first, <Tanh>, leads to no output"));
  EXPECT_THAT(refusal("<From> input,first" + tanh), HasSubstr("takes one input, not 2"));
  EXPECT_THAT(refusal("<From> input,1" + sum + " <Scales> 1"), HasSubstr("1 scales but 2 inputs"));
  EXPECT_THAT(refusal("<From> first@2000000000" + tanh), HasSubstr("beyond 10000 frames"));
  EXPECT_THAT(refusal("<Subsample> <InputDim> 4 <OutputDim> 4 <Factor> 2\n<From> 1,2" + sum),
              HasSubstr("the same subsampling"));
}

}  // namespace
}  // namespace doppio
