// The rarer components on each device, against the CPU's plain path, which tests/kaldi checks.
#include <nlohmann/json.hpp>

#include "io/codec.h"
#include "support/component-cases.h"
#include "support/device-fixture.h"
#include "support/matrices.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::HasSubstr;
using testing::Not;

class ComponentsTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    WriteCorpus(Path("train"), {41, 7, 1, 30, 23}, 12, 6);
    Succeed(MakeNestedFiles());
  }

  void Initialize(std::string_view prototype, std::string_view model = "init") {
    WriteFile("proto", prototype);
    Succeed(fmt::format("nnet-initialize proto {}", model));
  }
  std::string Train(const std::string& trainer, const std::string& flags,
                    const std::string& model) {
    return Succeed(
               fmt::format("{} {} ark:train.feats ark:train.ali init {}", trainer, flags, model))
        .err;
  }
  double ErrorOf(const std::string& actual, const std::string& expected) {
    return UpdateError(Path("init"), Path(expected), Path(actual));
  }

  static inline const std::string kPlain = "--use-gpu=no --fuse=false";
};

TEST_P(ComponentsTest, EachRunsAndLearnsAsOnThePlainPath) {
  for (const ComponentCase& each : ComponentCases()) {
    SCOPED_TRACE(each.name);
    Initialize(each.prototype);
    Succeed(fmt::format("nnet-forward {} init ark:train.feats ark:plain", kPlain));
    // With several streams, and so with padding.
    const std::string trainer = each.trainer == "nnet-train-perutt"
                                    ? "nnet-train-multistream-perutt --num-streams=3"
                                    : each.trainer;
    if (!trainer.empty()) Train(trainer, kPlain, "expected");
    for (const std::string& precision : Precisions()) {
      const std::string flags = GpuFlag() + " --precision=" + precision;
      Succeed(fmt::format("nnet-forward {} --num-streams=3 init ark:train.feats ark:fast", flags));
      EXPECT_LT(TableError(Path("fast"), Path("plain")), precision == "fp32" ? 1e-4 : 0.05);
      if (trainer.empty()) continue;
      Train(trainer, flags, "actual");
      // Rounding can change which value is a pool's largest.
      EXPECT_LT(ErrorOf("actual", "expected"), precision == "fp32" ? 2e-4 : 0.1) << precision;
    }
  }
}

TEST_P(ComponentsTest, KlHmmGivesMinusTheDivergence) {
  WriteFile("model", "<KlHmm> 2 3 [ 1 1 2\n 0 3 1 ]");
  Succeed(
      fmt::format("echo 'u [ 0.25 0.25 0.5\n 0 1 0 ]' | nnet-forward {} "
                  "'nnet-copy model - |' ark:- ark:- | tail -c +3 >out",
                  GpuFlag()));
  const float from_nothing =
      0.25F * std::log(1e-20F / 0.25F) + 0.25F * std::log(3.0F) + 0.5F * std::log(0.5F);
  EXPECT_THAT(
      ReadObject<Matrix>(Path("out")),
      MatrixNear(MakeMatrix({{0, from_nothing}, {std::log(0.25F), std::log(0.75F)}}), 1e-5F));
}

TEST_P(ComponentsTest, ASpeakersVectorIsGatheredWithTheFeatures) {
  Initialize(
      "<Splice> <InputDim> 9 <OutputDim> 27 <BuildVector> -1:1 </BuildVector>\n"
      "<Rescale> <InputDim> 27 <OutputDim> 27 <InitParam> 0.5",
      "splice");
  Initialize("<Copy> <InputDim> 3 <OutputDim> 3 <BuildVector> 1:3 </BuildVector>", "copy");
  Initialize(
      "<ParallelComponent> <InputDim> 12 <OutputDim> 30 <NestedNnetFilename> splice copy "
      "</NestedNnetFilename>",
      "transform");
  for (const char* layer : {"sigmoid:9", "lstm:9"}) {
    Succeed(fmt::format("nnet-initialize net:30,{},softmax:6 init", layer));
    Train("nnet-train --feature-transform=transform", kPlain, "expected");
    EXPECT_THAT(
        Train("nnet-train --feature-transform=transform --precision=fp32", GpuFlag(), "actual"),
        testing::AllOf(HasSubstr("Randomize+Splice+"), Not(HasSubstr("CopyCols"))));
    EXPECT_LT(ErrorOf("actual", "expected"), 2e-4);
  }
  Succeed(
      "nnet-copy --from-parallel-component=1:2 transform - | cmp - copy && "
      "nnet-copy --from-parallel-component=1 transform - | cmp - splice");
  EXPECT_THAT(Failure("nnet-copy --from-parallel-component=3 transform -"),
              HasSubstr("no nested model 3"));
}

TEST_P(ComponentsTest, FrozenLayersStayAndCostNoGradient) {
  Succeed(
      "nnet-initialize net:12,lstm:8/5,tanh:9,softmax:6 - | nnet-set-learnrate --components=1:2 "
      "--coef=0 - init");
  Train("nnet-train --profile-json=json --l2-penalty=0.1", GpuFlag(), "out");
  const nlohmann::json profile = nlohmann::json::parse(ReadFile("json"));
  std::vector<std::string> beyond_forward;
  for (const nlohmann::json& row : profile["layers"]) {
    if (row.value("phase", "forward") != "forward") beyond_forward.push_back(row["name"]);
  }
  EXPECT_THAT(beyond_forward, testing::ElementsAre("4 AffineTransform"));
  Succeed(
      "cmp <(nnet-copy --remove-last-components=2 init -) <(nnet-copy --remove-last-components=2 "
      "out -)");
}

TEST_P(ComponentsTest, WhatPassesNoDerivativeMayComeOnlyBelowWhatLearns) {
  Succeed("nnet-initialize net:12,tanh:12 front && nnet-initialize net:7,softmax:6 back");
  Initialize("<Rbm> <InputDim> 12 <OutputDim> 7 <VisibleType> gauss <HiddenType> bern", "rbm");
  Succeed("nnet-concat rbm back init && nnet-concat front init both");
  Train("nnet-train", GpuFlag(), "out");
  EXPECT_THAT(
      Failure(fmt::format("nnet-train {} ark:train.feats ark:train.ali both out", GpuFlag())),
      HasSubstr("<Rbm> passes no derivative on"));
}

TEST_P(ComponentsTest, AnRbmLearnsToRebuildItsDataAndRepeats) {
  WriteCorpus(Path("more"), {900, 700}, 12, 6);
  for (const char* hidden : {"bern", "gauss"}) {
    Initialize(fmt::format("<Rbm> <InputDim> 12 <OutputDim> 30 <VisibleType> gauss <HiddenType> {}",
                           hidden));
    const auto train = [&](const std::string& flags, const std::string& model) {
      return Succeed(fmt::format("rbm-train-cd1-frmshuff --learn-rate=0.02 --binary=true {} init "
                                 "ark:more.feats {}",
                                 flags, model))
          .err;
    };
    const double first = LastNumberAfter(train(kPlain, "plain"), "AvgLoss:");
    train(GpuFlag() + " --precision=fp32", "fast");
    EXPECT_LT(ErrorOf("fast", "plain"), 0.02) << "both devices draw the same numbers";
    const std::string log = train(GpuFlag() + " --num-iters=30", "long");
    EXPECT_LT(LastNumberAfter(log, "AvgLoss:"), 0.9 * first) << hidden;
    EXPECT_THAT(log, HasSubstr("SampleUnits"));
    train(GpuFlag() + " --num-iters=30", "again");
    EXPECT_TRUE(ReadFile("long") == ReadFile("again"));
  }
}

TEST_P(ComponentsTest, TheCheckForAGpuFollowsTheVariable) {
  Succeed("DOPPIO_USE_GPU=no cuda-gpu-available");
  EXPECT_EQ(Shell("cuda-gpu-available").status == 0, Device::HasGpu());
}

DOPPIO_ON_ALL_DEVICES(ComponentsTest);

using ComponentInputTest = SandboxTest;

TEST_F(ComponentInputTest, BadPrototypesNameTheCause) {
  Succeed(MakeNestedFiles());
  WriteFile(
      "loop",
      "<ParallelComponent> <InputDim> 2 <OutputDim> 2 <NestedNnetProto> loop </NestedNnetProto>");
  EXPECT_THAT(Failure("nnet-initialize loop out"), HasSubstr("nested at most 32 deep"));
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"<BlockSoftmax> {} <BlockDims> 2:3", "add up to 6, but add up to 5"},
           {"<Copy> {} <BuildVector> 0:5 </BuildVector>", "no column 0 among 1 to 6"},
           {"<ConvolutionalComponent> {} <PatchDim> 2 <PatchStep> 3 <PatchStride> 6",
            "don't fill a block"},
           {"<MaxPoolingComponent> {}", "must be given"},
           {"<ParallelComponent> {} <NestedNnet> deep.nnet </NestedNnet>",
            "from 5 values to 5, not from 6"},
           {"<ParallelComponent> {} <NestedNnet> deep.nnet", "ends before </NestedNnet>"},
           {"<LinearTransform> {} <ReadMatrix> matrix", "is 2 x 3 but should be 6 x 6"},
           {"<FramePoolingComponent> {} <FeatureDim> 6 <CentralOffset> [ 1 ] <PoolSize> [ 1 ]",
            "does not lie within"},
           {"<Rbm> {} <VisibleType> gauss", "<HiddenType> must be bern or gauss"}}) {
    WriteFile("proto", fmt::format(fmt::runtime(line), "<InputDim> 6 <OutputDim> 6"));
    EXPECT_THAT(Failure("nnet-initialize proto out"),
                testing::AllOf(HasSubstr("line 1"), HasSubstr(cause)));
  }
  EXPECT_FALSE(Exists("out"));
}

TEST_F(ComponentInputTest, TheOutputMustSuitEachTask) {
  WriteCorpus(Path("train"), {9}, 12, 6);
  Succeed("nnet-initialize net:12,softmax:6 soft && nnet-initialize net:12,linear:6 linear");
  const auto error = [&](std::string_view tasks, std::string_view model) {
    return Failure(fmt::format(
        "nnet-train --objective-function=multitask,{} ark:train.feats ark:train.ali {} out", tasks,
        model));
  };
  EXPECT_THAT(error("xent,4,1,xent,2,1", "soft"), HasSubstr("1 to 6 are one softmax"));
  EXPECT_THAT(error("mse,4,1,xent,2,1", "linear"), HasSubstr("needs probabilities"));
  EXPECT_THAT(error("xent,4,1", "soft"), HasSubstr("cover 4 outputs, but the model has 6"));
}

TEST_F(ComponentInputTest, ANestedDropoutFollowsTheFlagAndANestedEmbeddingIsRefused) {
  const auto nest = [&](std::string_view layer) {
    return fmt::format(
        "echo '<ParallelComponent> <InputDim> 1 <OutputDim> 1 <NestedNnetProto> net:1,{} "
        "</NestedNnetProto>' | nnet-initialize - -",
        layer);
  };
  EXPECT_THAT(
      Succeed(nest("dropout:0.5") + " | nnet-copy --binary=false --dropout-rate=0.25 - -").out,
      HasSubstr("<DropoutRate> 0.25"));
  EXPECT_THAT(Failure(nest("embed:5/1")), HasSubstr("can't be nested"));
}

TEST_F(ComponentInputTest, AListOfTwentyThousandMayBeCutShort) {
  Succeed(
      "nnet-initialize net:2,softmax:3 model && echo '[ 1 2 ]' >frame && seq -f 'u%g frame' 20000 "
      ">scp");
  EXPECT_THAT(
      Succeed(
          "nnet-forward model 'ark:cat scp | head -n 5 | copy-feats scp:- ark:- |' ark:/dev/null")
          .err,
      HasSubstr("Done 5 files"));
}

}  // namespace
}  // namespace doppio
