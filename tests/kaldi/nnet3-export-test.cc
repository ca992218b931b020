// nnet-to-nnet3's files, run by nnet3-compute, against nnet-forward.
#include <gmock/gmock.h>

#include <set>

#include "io/table-reader.h"
#include "support/component-cases.h"
#include "support/matrices.h"
#include "support/sandbox.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::HasSubstr;

class Nnet3ExportTest : public KaldiTest {
 protected:
  void SetUp() override {
    KaldiTest::SetUp();
    if (!IsSkipped()) WriteCorpus(Path("data"), {1, 2, 41, 7, 100}, 12, 6);
  }

  /// For the file `model`. One chunk takes a whole utterance, so that a recurrence sees all of it.
  void ExpectSameOutput(std::string_view flags = "", std::string_view kaldis = "") {
    Succeed(fmt::format(
        "nnet-forward {0} model ark:data.feats ark:ours && nnet-to-nnet3 {0} model model.raw && "
        "nnet-to-nnet3 --binary=false {0} model - | $KALDI/nnet3-info - >/dev/null && "
        "$KALDI/nnet3-compute --use-gpu=no --frames-per-chunk=120 {1} model.raw ark:data.feats "
        "ark:theirs",
        flags, kaldis));
    RandomAccessReader<Matrix> theirs("ark:" + Path("theirs"));
    for (const auto& [key, ours] : SequentialReader<Matrix>("ark:" + Path("ours")))
      EXPECT_THAT(theirs.Take(key).value_or(Matrix()), MatrixNear(ours, 1e-4)) << key << flags;
  }

  void Train(std::string_view layers, std::string_view flags = "") {
    Succeed(fmt::format(
        "nnet-initialize net:{} init && nnet-train {} ark:data.feats ark:data.ali init model",
        layers, flags));
  }
};

TEST_F(Nnet3ExportTest, EachComponentOfNnet1IsExportedOrRefusedByName) {
  std::set<std::string> refused;
  Succeed(MakeNestedFiles());
  for (const auto& [name, prototype, trainer] : ComponentCases()) {
    SCOPED_TRACE(name);
    WriteFile("proto", prototype);
    const CommandResult result =
        Shell("nnet-initialize proto model && nnet-to-nnet3 model model.raw");
    if (result.status == 0) {
      ExpectSameOutput();
    } else {
      EXPECT_THAT(result.err, testing::ContainsRegex("a <[A-Za-z]+> can't be exported"));
      refused.insert(name);
    }
  }
  EXPECT_THAT(refused, testing::UnorderedElementsAre("LengthNorm", "Convolution", "MaxPooling",
                                                     "AveragePooling", "Recurrent", "MultiBasis",
                                                     "MultiBasisOfIdentities", "SentenceAveraging",
                                                     "SimpleAveraging", "SimpleSumming",
                                                     "FramePooling", "WeightedFramePooling"));
}

TEST_F(Nnet3ExportTest, ADnnTakesItsTransformAndItsSubsamplingAlong) {
  Succeed(
      "compute-cmvn-stats ark:data.feats - | cmvn-to-nnet - cmvn && "
      "nnet-initialize net:12,splice:2 - | nnet-concat cmvn - transform");
  Train("60,sigmoid:9,relu:8,layernorm,dropout:0.3,tanh:7,softmax:6",
        "--feature-transform=transform");
  ExpectSameOutput();
  ExpectSameOutput("--frame-subsampling-factor=3", "--frame-subsampling-factor=3");
}

TEST_F(Nnet3ExportTest, ATdnnfGoesThereAndBack) {
  Train(
      "12,tdnn:9/-2/1,tdnnf:9/4,subsample:3,tdnnf:9/4,head:a,softmax:6,head:b,tdnn:5/0/"
      "2,softmax:6");
  ExpectSameOutput("", "--frame-subsampling-factor=3");
  Succeed(
      "nnet-to-nnet3 --log-softmax model - | nnet3-to-nnet --frame-subsampling-factor=3 - back && "
      "nnet-forward --apply-log model ark:data.feats ark:first && nnet-forward back ark:data.feats "
      "ark:second");
  EXPECT_LT(TableError(Path("second"), Path("first")), 1e-5);
}

TEST_F(Nnet3ExportTest, AFeatureTransformComesBackFrozen) {
  Succeed(
      "compute-cmvn-stats ark:data.feats - | cmvn-to-nnet - cmvn && "
      "nnet-initialize net:12,splice:1 - | nnet-concat cmvn - transform");
  Train("36,relu:9,softmax:6", "--feature-transform=transform");
  Succeed("nnet-forward --apply-log model ark:data.feats ark:first");
  for (const char* copy : {"cat", "$KALDI/nnet3-copy --binary=false - -"}) {
    Succeed(
        fmt::format("nnet-to-nnet3 --log-softmax model - | {} | nnet3-to-nnet - back && "
                    "nnet-forward back ark:data.feats ark:second",
                    copy));
    EXPECT_LT(TableError(Path("second"), Path("first")), 1e-5);
  }
  EXPECT_EQ(Succeed("nnet-copy --binary=false back - | grep -c '^<LearnRateCoef> 0 *\\['").out,
            "2\n");
}

TEST_F(Nnet3ExportTest, ASumMayReadOneNodeAtSeveralScales) {
  WriteFile("config", R"(input-node name=input dim=12
dim-range-node name=copy input-node=input dim-offset=0 dim=12
output-node name=output input=Sum(Offset(input, -2), Sum(Offset(input, 2), Scale(-2, copy)))
)");
  Succeed("$KALDI/nnet3-init config - | nnet3-to-nnet - model");
  ExpectSameOutput();
}

TEST_F(Nnet3ExportTest, AnLstmIsExportedAndABlstmIsRefused) {
  // The clip is so low that it acts.
  for (const char* layer :
       {"<LstmProjected> <InputDim> 12 <OutputDim> 5 <CellDim> 7 <ParamRange> 0.6 <CellClip> 0.5",
        "<Lstm> <InputDim> 12 <OutputDim> 5 <ParamRange> 0.5 <CellClip> 0"}) {
    WriteFile("proto", layer);
    Succeed("nnet-initialize proto model");
    ExpectSameOutput();
    ExpectSameOutput("--frame-subsampling-factor=2", "--frame-subsampling-factor=2");
  }
  EXPECT_THAT(Failure("nnet-initialize net:12,blstm:6/4,softmax:6 - | nnet-to-nnet3 - blstm.raw"),
              HasSubstr("<BlstmProjected> reads to the utterance's end"));
  EXPECT_FALSE(Exists("blstm.raw"));
}

}  // namespace
}  // namespace doppio
