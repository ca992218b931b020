// LSTMs and their three trainers against Kaldi's.
#include "io/table-reader.h"
#include "support/matrices.h"
#include "support/sandbox.h"
#include "support/training-data.h"

namespace doppio {
namespace {

class KaldiLstmTest : public KaldiTest {
 protected:
  /// Two layers of this type under a softmax, and data for them.
  void Prepare(const std::string& type, const std::string& options,
               const std::vector<int>& lengths) {
    WriteFile("proto", fmt::format(R"(
        <{0}> <InputDim> 13 <OutputDim> 10 <CellDim> 19 <ParamRange> 0.4 {1}
        <{0}> <InputDim> 10 <OutputDim> 14 <CellDim> 9 <ParamRange> 0.4 <LearnRateCoef> 0.5 {1}
        <AffineTransform> <InputDim> 14 <OutputDim> 11 <ParamStddev> 0.5 <BiasMean> 0
        <Softmax> <InputDim> 11 <OutputDim> 11)",
                                   type, options));
    WriteCorpus(Path("train"), lengths, 13, 11);
    Succeed("$KALDI/nnet-initialize proto init && nnet-initialize net:13,delay:2 delay");
  }

  void Train(const std::string& command, const std::string& model) {
    Succeed(command +
            " --use-gpu=no --feature-transform=delay --learn-rate=0.004 --momentum=0.5 "
            "--l2-penalty=1e-4 ark:train.feats ark:train.post init " +
            model);
  }

  void ExpectSameEpoch(const std::string& command) {
    Train("$KALDI/" + command, "theirs");
    for (const char* fuse : {" --fuse=true", " --fuse=false"}) {
      Train(command + fuse, "ours");
      EXPECT_LT(UpdateError(Path("init"), Path("theirs"), Path("ours")), 2e-4) << command << fuse;
    }
  }

  // In chunks of 10, all three streams end with the sixth, so that Kaldi drops nothing.
  static inline const std::vector<int> kEndingTogether = {35, 12, 58, 1, 27, 20};
  static constexpr const char* kMultistream =
      "nnet-train-multistream --num-streams=3 --batch-size=10";
};

TEST_F(KaldiLstmTest, ModelsAndForwardPassesAgree) {
  for (const char* type : {"LstmProjected", "BlstmProjected"}) {
    Prepare(type, "<CellClip> 0.5", {35, 1, 58, 12});
    for (const char* form : {"--binary=true", "--binary=false"}) {
      Succeed(fmt::format("$KALDI/nnet-copy {0} init theirs && nnet-copy {0} theirs ours", form));
      EXPECT_TRUE(ReadFile("ours") == ReadFile("theirs")) << type << form;
    }
    Succeed(
        "nnet-initialize proto ours && sed 's/Projected>/ProjectedStreams>/; "
        "s/<GradClip>/<ClipGradient>/' theirs | nnet-copy --binary=false - - | cmp - theirs");
    const std::vector<Matrix> ours = ReadParameters(Path("ours"));
    const std::vector<Matrix> theirs = ReadParameters(Path("init"));
    for (size_t i = 0; i < theirs.size(); ++i)
      EXPECT_THAT(ours.at(i), MatrixNear(theirs[i], 1e-6F));

    Succeed(
        "nnet-forward init ark:train.feats ark:ours && "
        "$KALDI/nnet-forward init ark:train.feats ark:theirs");
    RandomAccessReader<Matrix> outputs("ark:" + Path("ours"));
    for (const auto& [key, expected] : SequentialReader<Matrix>("ark:" + Path("theirs"))) {
      EXPECT_LT(RelativeError(outputs.Take(key).value_or(Matrix()), expected), 1e-4) << type << key;
    }
  }
}

TEST_F(KaldiLstmTest, ChunksWithPaddingAndCarriedState) {
  Prepare("LstmProjected", "<BiasLearnRateCoef> 2", kEndingTogether);
  ExpectSameEpoch(kMultistream);
}

TEST_F(KaldiLstmTest, EachClipBitesAsKaldisDoes) {
  Prepare("LstmProjected", "", kEndingTogether);
  Train(kMultistream, "unclipped");
  for (const char* clip :
       {"<CellClip> 0.4", "<DiffClip> 0.02", "<CellDiffClip> 0.05", "<GradClip> 0.2"}) {
    Prepare("LstmProjected", clip, kEndingTogether);
    ExpectSameEpoch(kMultistream);
    EXPECT_GT(UpdateError(Path("init"), Path("unclipped"), Path("ours")), 0.05) << clip;
  }
}

TEST_F(KaldiLstmTest, AnUpdateForEachUtterance) {
  Prepare("LstmProjected", "", {35, 1, 58, 12});
  ExpectSameEpoch("nnet-train-perutt");
}

TEST_F(KaldiLstmTest, ABatchOfWholeUtterances) {
  // Kaldi never uses the last utterance in its pool, so it gets one more, which is too short to
  // be chosen before the others.
  Prepare("LstmProjected", "", {40, 33, 37, 2});
  const std::string command = "nnet-train-multistream-perutt --num-streams=3";
  Train("$KALDI/" + command, "theirs");
  WriteCorpus(Path("train"), {40, 33, 37}, 13, 11);
  Train(command, "ours");
  EXPECT_LT(UpdateError(Path("init"), Path("theirs"), Path("ours")), 2e-4);
}

}  // namespace
}  // namespace doppio
