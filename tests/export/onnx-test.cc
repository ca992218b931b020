// nnet-to-onnx's files, run by ONNX Runtime, against nnet-forward.
#include <gmock/gmock.h>

#include <cmath>

#include "io/table-reader.h"
#include "support/component-cases.h"
#include "support/sandbox.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::HasSubstr;

class ExportTest : public SandboxTest {
 protected:
  void SetUp() override {
    if (Shell("test -x $DOPPIO_BIN/nnet-to-onnx").status != 0) GTEST_SKIP() << "built without ONNX";
  }
};

class OnnxRuntimeTest : public ExportTest {
 protected:
  void SetUp() override {
    ExportTest::SetUp();
    if (Shell(fmt::format("test -x {}", kPython)).status != 0)
      GTEST_SKIP() << "ONNX Runtime was not found; set ONNXRUNTIME_BIN";
    WriteCorpus(Path("data"), {1, 2, 41, 7, 300}, 12, 6);
  }

  /// For the files `model` and `data.feats`.
  void ExpectSameOutput(const std::string& flags = "", const std::string& onnx_flags = "") {
    Succeed(fmt::format(
        "nnet-to-onnx {0} {2} model model.onnx && copy-feats ark:data.feats ark,t:text &&"
        "nnet-forward {0} model ark:text ark:ours &&"
        "{1} \"$SOURCE/tests/export/run-onnx.py\" model.onnx <text >theirs",
        flags, kPython, onnx_flags));
    SequentialReader<Matrix> theirs("ark:" + Path("theirs"));
    float worst = 0;
    for (const auto& [key, ours] : SequentialReader<Matrix>("ark:" + Path("ours"))) {
      const Matrix other = theirs.Next().value_or(TableEntry<Matrix>()).value;
      ASSERT_EQ(std::pair(other.rows(), other.cols()), std::pair(ours.rows(), ours.cols())) << key;
      ASSERT_FALSE(FindNonFinite(other)) << key;
      for (size_t i = 0; i < ours.values().size(); ++i) {
        // A class that the priors rule out gets -1.8e19, which no float has to four decimals.
        const float size = std::abs(ours.values()[i]) > 1e6 ? std::abs(ours.values()[i]) : 1;
        worst = std::max(worst, std::abs(ours.values()[i] - other.values()[i]) / size);
      }
    }
    EXPECT_LT(worst, 1e-4) << flags;
    RecordProperty("worst", fmt::format("{:.2g}", worst));
  }

  static constexpr std::string_view kPython =
      "\"${ONNXRUNTIME_BIN:-$DOPPIO_BIN/../onnxruntime/bin}/python3\"";
};

class OnnxComponentTest : public OnnxRuntimeTest,
                          public testing::WithParamInterface<ComponentCase> {};

// The logits, since a softmax would hide small errors.
TEST_P(OnnxComponentTest, GivesTheOutputOfNnetForward) {
  WriteFile("proto", GetParam().prototype);
  Succeed(MakeNestedFiles() + " && nnet-initialize proto model");
  ExpectSameOutput(GetParam().name == "BlockSoftmax" ? "" : "--no-softmax");
}

std::vector<ComponentCase> AllCases() {
  std::vector<ComponentCase> cases = ComponentCases();
  const auto add = [&](const char* name, const char* type, int output, const char* options) {
    cases.push_back(
        {name, fmt::format("<{}> <InputDim> 12 <OutputDim> {} {}\n", type, output, options)});
  };
  // The clip is so low that it acts.
  const char* projected = "<CellDim> 7 <ParamRange> 0.6 <CellClip> 0.5";
  add("LstmProjected", "LstmProjected", 5, projected);
  add("BlstmProjected", "BlstmProjected", 10, projected);
  add("Lstm", "Lstm", 5, "<ParamRange> 0.5 <CellClip> 0");
  add("Blstm", "Blstm", 10, "<ParamRange> 0.5");
  add("LeakyRelu", "ParametricRelu", 12, "<Alpha> 0.7 <Beta> -0.2");
  add("FarSplice", "Splice", 36, "<ReadVector> [ -50 3 0 ]");
  return cases;
}

INSTANTIATE_TEST_SUITE_P(Each, OnnxComponentTest, testing::ValuesIn(AllCases()),
                         testing::PrintToStringParamName());

TEST_F(OnnxRuntimeTest, IncludesTheTransformTheSubsamplingAndThePriors) {
  WriteFile("counts", "[ 5 0 3 90 1 17 ]");
  Succeed(
      "compute-cmvn-stats ark:data.feats - | cmvn-to-nnet - cmvn &&"
      "nnet-initialize net:12,splice:2 - | nnet-concat cmvn - transform &&"
      "nnet-initialize net:60,sigmoid:9,relu:8,layernorm,dropout:0.3,tanh:7,blstm:6/4,softmax:6 "
      "init &&"
      "nnet-train --feature-transform=transform ark:data.feats ark:data.ali init model");
  for (const std::string flags : {"", "--apply-log --class-frame-counts=counts --prior-scale=0.7",
                                  "--no-softmax --frame-subsampling-factor=3",
                                  "--frame-subsampling-factor=4 --repeat-frames"}) {
    ExpectSameOutput(flags);
    ExpectSameOutput("--feature-transform=transform " + flags, "--batch-axis");
  }
}

TEST_F(OnnxRuntimeTest, HasTheContextAndTheHeadsOfATdnnf) {
  Succeed(
      "nnet-initialize "
      "net:12,tdnn:9/-2/1,tdnnf:9/4,lstm:9,subsample:3,tdnnf:9/4,head:a,softmax:6,head:b,tdnn:5/0/"
      "2,softmax:6 init && "
      "nnet-train ark:data.feats ark:data.ali init model");
  for (const char* flags :
       {"--no-softmax", "--output=b --frame-subsampling-factor=6 --repeat-frames"}) {
    for (const char* axis : {"", "--batch-axis"}) ExpectSameOutput(flags, axis);
  }
}

TEST_F(OnnxRuntimeTest, JoinsSeveralInputs) {
  WriteFile("proto", R"(<Input> input 9
      <Input> ivector 3
      <Node> part <From> input@1 <DimRange> <InputDim> 9 <OutputDim> 4 <DimOffset> 2
      <From> part@-3,ivector,input <Append> <InputDim> 16 <OutputDim> 16
      <LogSoftmax> <InputDim> 16 <OutputDim> 16)");
  Succeed("nnet-initialize proto model");
  ExpectSameOutput("--frame-subsampling-factor=2", "--batch-axis");
}

TEST_F(OnnxRuntimeTest, KeepsTheFeatureSettingsAsMetadata) {
  WriteFile("fbank.conf", "--num-mel-bins=12\n--dither=0");
  Succeed(
      "nnet-initialize net:12,subsample:3,softmax:6 model && nnet-to-onnx "
      "--feature-config=fbank.conf model model.onnx");
  WriteFile("show.py",
            "import "
            "onnxruntime\nprint(sorted(onnxruntime.InferenceSession('model.onnx').get_modelmeta()."
            "custom_metadata_map.items()))");
  EXPECT_EQ(Succeed(fmt::format("{} show.py", kPython)).out,
            "[('feature_config', '--num-mel-bins=12\\n--dither=0\\n'), ('feature_dim', '12'), "
            "('frame_subsampling_factor', '3')]\n");
}

TEST_F(OnnxRuntimeTest, KeepsTheLogarithmOfASmallSigmoid) {
  WriteFile("proto",
            "<AffineTransform> <InputDim> 12 <OutputDim> 9 <BiasMean> -12 <BiasRange> 20\n"
            "<Sigmoid> <InputDim> 9 <OutputDim> 9\n");
  Succeed("nnet-initialize proto model");
  ExpectSameOutput("--apply-log");
}

TEST_F(OnnxRuntimeTest, LooksIdsUp) {
  WriteFile("data.feats", "a [ 8 ]\nb [ 3\n 0\n 3 ]\n");
  Succeed("nnet-initialize net:1,embed:9/5,lstm:4,softmax:3 model");
  ExpectSameOutput();
}

TEST_F(OnnxRuntimeTest, HasTheDivergencesOfAKlHmm) {
  WriteFile("model",
            "<Nnet> <Softmax> 12 12 <KlHmm> 2 12 [ 1 2 3 4 5 6 7 8 9 1 2 3\n 9 9 1 1 4 4 2 2 7 7 3 "
            "3 ] </Nnet>");
  ExpectSameOutput();
}

TEST_F(ExportTest, RefusesWhatDoesNotFitAndKeepsTheOldFile) {
  WriteFile("out", "old");
  WriteFile("counts", "[ 1 2 ]");
  WriteFile("empty", "<Nnet> </Nnet>");
  Succeed("nnet-initialize net:4,softmax:3 model");
  EXPECT_THAT(Failure("nnet-to-onnx --apply-log --class-frame-counts=counts model out"),
              HasSubstr("counts has 2 counts but the model has 3 outputs"));
  EXPECT_THAT(Failure("nnet-to-onnx --feature-transform=model model out"),
              HasSubstr("gives 3 values but the model takes 4"));
  EXPECT_THAT(Failure("nnet-to-onnx empty out"), HasSubstr("no component is left"));
  EXPECT_THAT(Failure("nnet-to-onnx model ./model"), HasSubstr("would overwrite model"));
  EXPECT_EQ(ReadFile("out"), "old");
}

}  // namespace
}  // namespace doppio
