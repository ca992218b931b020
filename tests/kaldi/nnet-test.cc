// Models, forward passes and training against Kaldi's own programs.
#include "io/table-reader.h"
#include "io/table-writer.h"
#include "support/matrices.h"
#include "support/sandbox.h"
#include "support/training-data.h"

namespace doppio {
namespace {

constexpr std::string_view kTransform = R"(
<Splice> <InputDim> 13 <OutputDim> 52 <BuildVector> -2:2:2 5 </BuildVector>
<AddShift> <InputDim> 52 <OutputDim> 52 <InitParam> 0.1
<Rescale> <InputDim> 52 <OutputDim> 52 <InitParam> 0.8)";

constexpr std::string_view kEveryComponent = R"(<NnetProto>
<Rescale> <InputDim> 52 <OutputDim> 52 <InitParam> 1 <LearnRateCoef> 0.5
<AffineTransform> <InputDim> 52 <OutputDim> 45 <BiasMean> 0 <MaxNorm> 0.75 <BiasLearnRateCoef> 2
<Sigmoid> <InputDim> 45 <OutputDim> 45
<AddShift> <InputDim> 45 <OutputDim> 45 <InitParam> -0.5
<AffineTransform> <InputDim> 45 <OutputDim> 31 <ParamStddev> 0.4 <BiasMean> 0 <LearnRateCoef> 0.7
<ParametricRelu> <InputDim> 31 <OutputDim> 31 <Beta> 0.2 <AlphaLearnRateCoef> 1 <BetaLearnRateCoef> 0.5
<Dropout> <InputDim> 31 <OutputDim> 31 <DropoutRate> 0
<Splice> <InputDim> 31 <OutputDim> 62 <ReadVector> [ 0 1 ]
<AffineTransform> <InputDim> 62 <OutputDim> 23 <ParamStddev> 0.2 <BiasMean> 0
<Tanh> <InputDim> 23 <OutputDim> 23
<AffineTransform> <InputDim> 23 <OutputDim> 11 <ParamStddev> 0.3
<Softmax> <InputDim> 11 <OutputDim> 11
</NnetProto>)";

class KaldiNnetTest : public KaldiTest {
 protected:
  void SetUp() override {
    KaldiTest::SetUp();
    if (IsSkipped()) return;
    WriteFile("transform.proto", kTransform);
    WriteFile("proto", kEveryComponent);
    WriteCorpus(Path("train"), kLengths, 13, 11);
    Succeed(
        "$KALDI/nnet-initialize proto init && $KALDI/nnet-initialize transform.proto transform");
  }

  /// Trains with both toolkits, and ours fused and plain.
  void ExpectSameEpoch(const std::string& flags, const std::string& targets = "train.post") {
    const auto train = [&](const std::string& program, const std::string& model) {
      return Succeed(fmt::format("{} --use-gpu=no --randomize=false --minibatch-size=64 "
                                 "--randomizer-size=500 --feature-transform=transform {} "
                                 "ark:train.feats ark:{} init {}",
                                 program, flags, targets, model))
          .err;
    };
    const std::string theirs = train("$KALDI/nnet-train-frmshuff", "theirs");
    for (const char* fuse : {"true", "false"}) {
      const std::string ours = train(fmt::format("nnet-train-frmshuff --fuse={}", fuse), "ours");
      EXPECT_LT(UpdateError(Path("init"), Path("theirs"), Path("ours")), 1e-4) << fuse;
      EXPECT_NEAR(LastNumberAfter(ours, "AvgLoss:") / LastNumberAfter(theirs, "AvgLoss:"), 1, 1e-4);
    }
  }

  /// `command` writes a table of matrices to standard output.
  void ExpectSameOutput(const std::string& command) {
    Succeed(fmt::format("{0} > ours && $KALDI/{0} > theirs", command));
    EXPECT_LT(TableError(Path("ours"), Path("theirs")), 1e-4) << command;
  }

  // 30 whole batches, because Kaldi drops the rest.
  static inline const std::vector<int> kLengths = {301, 7, 450, 222, 1, 542, 397};
};

TEST_F(KaldiNnetTest, EachSideRewritesTheOthersModelsByteForByte) {
  for (const char* form : {"--binary=true", "--binary=false"}) {
    Succeed(
        fmt::format("$KALDI/nnet-copy {0} init theirs && nnet-copy {0} theirs ours && "
                    "$KALDI/nnet-copy {0} ours back",
                    form));
    EXPECT_TRUE(ReadFile("ours") == ReadFile("theirs")) << form;
    EXPECT_TRUE(ReadFile("back") == ReadFile("theirs")) << form;
  }
}

TEST_F(KaldiNnetTest, CutsAndJoinsModelsAlike) {
  const std::string command =
      "{0}nnet-concat transform '{0}nnet-copy --remove-last-layers=2 --dropout-rate=0.25 init - |' "
      "- | {0}nnet-copy --remove-first-components=1 - -";
  EXPECT_TRUE(Succeed(fmt::format(fmt::runtime(command), "")).out ==
              Succeed(fmt::format(fmt::runtime(command), "$KALDI/")).out);
}

TEST_F(KaldiNnetTest, OneSeedGivesTheSameWeights) {
  Succeed("nnet-initialize --seed=42 proto ours && $KALDI/nnet-initialize --seed=42 proto theirs");
  const std::vector<Matrix> ours = ReadParameters(Path("ours"));
  const std::vector<Matrix> theirs = ReadParameters(Path("theirs"));
  for (size_t i = 0; i < theirs.size(); ++i) EXPECT_THAT(ours.at(i), MatrixNear(theirs[i], 1e-6F));
}

TEST_F(KaldiNnetTest, InfoHasTheLinesThatScriptsRead) {
  const std::string lines = "nnet-info init | grep -v '^ '";
  EXPECT_EQ(Succeed(lines).out, Succeed("$KALDI/" + lines).out);
}

TEST_F(KaldiNnetTest, ForwardOutputsAgree) {
  WriteFile("counts", "[ 5 1 2 3 4 5 6 7 8 9 10 ]");
  Succeed("nnet-copy --dropout-rate=0.5 init init");
  for (const char* flags : {"", "--apply-log=true --class-frame-counts=counts --prior-scale=0.7",
                            "--no-softmax=true --class-frame-counts=counts",
                            "--no-softmax=true --class-frame-counts=counts --prior-floor=0.02"}) {
    ExpectSameOutput(fmt::format(
        "nnet-forward --feature-transform=transform {} init ark:train.feats ark:-", flags));
  }
}

TEST_F(KaldiNnetTest, AKlHmmIsStoredAndRunsAlike) {
  WriteFile("kl", "<KlHmm> 2 11 [ 1 2 3 4 5 6 7 8 9 10 11\n 9 8 7 6 0 4 3 2 1 0.5 2 ]");
  Succeed("nnet-concat init kl ours.nnet && $KALDI/nnet-concat init kl theirs.nnet");
  EXPECT_TRUE(ReadFile("ours.nnet") == ReadFile("theirs.nnet"));
  ExpectSameOutput(
      "nnet-forward --feature-transform=transform 'nnet-copy --binary=false ours.nnet - |' "
      "ark:train.feats ark:-");
}

TEST_F(KaldiNnetTest, CmvnNetworksAgree) {
  Succeed("compute-cmvn-stats ark:train.feats stats");
  ExpectSameOutput(R"(nnet-forward 'cmvn-to-nnet --std-dev=2 stats - |' ark:train.feats ark:-)");
  Succeed("cmvn-to-nnet --std-dev=2 stats ours && $KALDI/cmvn-to-nnet --std-dev=2 stats theirs");
  const std::vector<Matrix> ours = ReadParameters(Path("ours"));
  const std::vector<Matrix> theirs = ReadParameters(Path("theirs"));
  for (size_t i = 0; i < theirs.size(); ++i) EXPECT_LT(RelativeError(ours.at(i), theirs[i]), 1e-6);
}

TEST_F(KaldiNnetTest, AnEpochOfPlainSgdOnASigmoidNetwork) {
  Succeed("nnet-initialize net:52,3*sigmoid:64,softmax:11 init");
  ExpectSameEpoch("");
}

TEST_F(KaldiNnetTest, AnEpochWithMomentumAndPenalties) {
  ExpectSameEpoch("--learn-rate=0.002 --momentum=0.8 --l2-penalty=1e-3");
  ExpectSameEpoch("--learn-rate=0.002 --momentum=0.5 --l1-penalty=1e-4");
}

TEST_F(KaldiNnetTest, AnEpochWithSoftTargetsAndWeights) {
  TableWriter<Posterior> targets("ark:" + Path("soft"));
  TableWriter<Vector> frame_weights("ark:" + Path("frame.weights"));
  TableWriter<float> utt_weights("ark:" + Path("utt.weights"));
  int n = 0;
  for (const auto& [key, labels] : SequentialReader<std::vector<int>>("ark:" + Path("train.ali"))) {
    Posterior soft;
    Vector weights;
    for (const int label : labels) {
      soft.Add({label, 0.7F});
      soft.Add({(label + 3) % 11, 0.2F});
      soft.EndFrame();
      weights.push_back(n++ % 3);  // 20 batches are left
    }
    targets.Write(key, soft);
    frame_weights.Write(key, weights);
    utt_weights.Write(key, labels.size() % 2 == 0 ? 1 : 2);
  }
  targets.Close();
  frame_weights.Close();
  utt_weights.Close();
  const std::string weighted = "--frame-weights=ark:frame.weights --utt-weights=ark:utt.weights ";
  ExpectSameEpoch(weighted + "--learn-rate=0.001", "soft");
  Succeed("nnet-copy --remove-last-components=1 init init");
  ExpectSameEpoch(weighted + "--learn-rate=0.0002 --objective-function=mse", "soft");
}

TEST_F(KaldiNnetTest, CrossValidationLogsWhatTheSchedulerParses) {
  const std::string command =
      "nnet-train-frmshuff --use-gpu=no --cross-validate=true --randomize=false --verbose=0 "
      "--minibatch-size=64 --feature-transform=transform ark:train.feats ark:train.post init 2>&1 "
      "| awk '/AvgLoss:/ { line = sprintf(\"%.4f %s\", $4, $5) } /FRAME_ACC/ { print line, $3 }'";
  EXPECT_THAT(Succeed(command).out,
              testing::AllOf(testing::HasSubstr("(Xent)"), Succeed("$KALDI/" + command).out));
}

TEST_F(KaldiNnetTest, OurProgramsTakeAllOfKaldisFlags) {
  const std::string missing = Succeed(R"(
      flags() { "$1" --help 2>&1 | grep -oE '^  --[a-z0-9-]+' | sort; }
      for program in "$DOPPIO_BIN"/*; do
        theirs=$KALDI/${program##*/}
        [ ! -x "$theirs" ] || comm -13 <(flags "$program") <(flags "$theirs") | sed "s|^|$program|"
      done)")
                                  .out;
  EXPECT_EQ(missing, "");
}

}  // namespace
}  // namespace doppio
