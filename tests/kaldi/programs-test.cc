// The small programs around nnet1, and RBM training, against Kaldi's.
#include "io/codec.h"
#include "support/component-cases.h"
#include "support/matrices.h"
#include "support/sandbox.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::HasSubstr;

class KaldiProgramsTest : public KaldiTest {
 protected:
  void SetUp() override {
    KaldiTest::SetUp();
    if (!IsSkipped()) WriteCorpus(Path("train"), {41, 7, 30, 22}, 12, 6);
  }

  /// `command` writes to standard output. Kaldi's `tidy` brings both results into one form.
  void ExpectSameBytes(const std::string& command, const std::string& tidy = "") {
    const std::string after = tidy.empty() ? "" : " | $KALDI/" + tidy;
    const std::string ours = Succeed(command + after).out;
    EXPECT_FALSE(ours.empty());
    EXPECT_TRUE(ours == Succeed("$KALDI/" + command + after).out) << command;
  }

  /// Hidden units that are always on or off need no random numbers, and equal frames no order.
  void ExpectSameRbm(const std::string& visible, const std::string& features,
                     const std::string& flags) {
    WriteFile("proto",
              fmt::format("<Rbm> <InputDim> 12 <OutputDim> 9 <VisibleType> {} <HiddenType> bern "
                          "<HiddenBiasRange> 400 <VisibleBiasRange> 1",
                          visible));
    Succeed("nnet-initialize --seed=3 proto init");
    const auto train = [&](const std::string& folder, const std::string& model) {
      return Succeed(
                 fmt::format("{}rbm-train-cd1-frmshuff --use-gpu=no --binary=true {} init {} {}",
                             folder, flags, features, model))
          .err;
    };
    const std::string log = train("", "ours");
    EXPECT_THAT(log, HasSubstr("progress"));
    EXPECT_NEAR(
        LastNumberAfter(log, "AvgLoss:") / LastNumberAfter(train("$KALDI/", "theirs"), "AvgLoss:"),
        1, 1e-4);
    EXPECT_LT(UpdateError(Path("init"), Path("theirs"), Path("ours")), 1e-4) << flags;
  }
};

TEST_F(KaldiProgramsTest, TablesAreConvertedAlike) {
  ExpectSameBytes("splice-feats --left-context=9 --right-context=2 ark:train.feats ark:-");
  ExpectSameBytes("feat-to-post ark:train.feats ark:-");
  ExpectSameBytes("ali-to-post ark:train.ali ark:-");
  Succeed(
      "feat-to-len ark:train.feats ark,t:lengths && $KALDI/copy-post ark:train.post ark,t:- | sed "
      "2d >some");
  for (const char* flag : {"--allow-partial=false", "--allow-partial=true"}) {
    ExpectSameBytes(
        fmt::format("paste-post {} ark:lengths 8:6 ark:some ark:train.post ark:-", flag));
  }
  EXPECT_THAT(Failure("paste-post ark:lengths 2:6 ark:some ark:train.post ark:-"),
              HasSubstr("not below the width 2"));
}

TEST_F(KaldiProgramsTest, TransitionIdsGiveTheSamePdfs) {
  const std::string plain = "<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State>";
  const std::string extended =
      "<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 1 0.5 <Transition> 0 0.5 "
      "</State>";
  WriteFile("ali", "a 1 2 3 4 5 6 7 8 9\nb 9 1\n");
  for (const std::string& state : {plain, extended}) {
    WriteFile("topo", fmt::format(R"(<Topology>
        <TopologyEntry> <ForPhones> 1 4 </ForPhones> {} <State> 1 </State> </TopologyEntry>
        <TopologyEntry> <ForPhones> 2 </ForPhones>
        <State> 0 <PdfClass> 0 <Transition> 0 0.4 <Transition> 1 0.3 <Transition> 2 0.3 </State>
        <State> 1 <PdfClass> 1 <Transition> 1 0.5 <Transition> 2 0.5 </State>
        <State> 2 </State> </TopologyEntry> </Topology>)",
                                  state));
    for (const char* binary : {"true", "false"}) {
      Succeed(fmt::format("$KALDI/gmm-init-mono --binary={} topo 3 mdl tree", binary));
      ExpectSameBytes("ali-to-pdf mdl ark:ali ark:-");
    }
  }
  EXPECT_THAT(Failure("echo c 3 10 | ali-to-pdf mdl ark:- ark:-"),
              HasSubstr("utterance c: 10 is none of"));
  EXPECT_THAT(Failure("ali-to-pdf 'head -c 300 mdl |' ark:ali ark:-"),
              HasSubstr("head -c 300 mdl"));
}

TEST_F(KaldiProgramsTest, ModelsAreMadeAndEditedAlike) {
  Succeed(MakeNestedFiles());
  ExpectSameBytes("transf-to-nnet matrix -", "nnet-copy - -");
  for (const char* hidden : {"bern", "gauss"}) {
    Succeed(
        fmt::format("echo '<Rbm> <InputDim> 3 <OutputDim> 2 <VisibleType> gauss <HiddenType> {} "
                    "<HiddenBiasRange> 1' | nnet-initialize - rbm",
                    hidden));
    ExpectSameBytes("rbm-convert-to-nnet rbm -", "nnet-copy - -");
    Succeed("$KALDI/rbm-convert-to-nnet rbm - | nnet-info -");  // without any marker
  }
  for (const ComponentCase& each : ComponentCases()) {
    WriteFile("proto", each.prototype);
    Succeed(fmt::format("nnet-initialize proto {}", each.name));
    ExpectSameBytes(fmt::format("nnet-set-learnrate --coef=0.5 --bias-coef=0.25 {} -", each.name));
  }
  ExpectSameBytes("nnet-set-learnrate --components=1:3 --weight-coef=0 Convolution -");
}

TEST_F(KaldiProgramsTest, OneBatchMovesAnRbmAlike) {
  for (const char* visible : {"gauss", "bern"}) {
    ExpectSameRbm(visible, "ark:train.feats", "--learn-rate=0.05 --l2-penalty=0.1");
  }
}

TEST_F(KaldiProgramsTest, AnRbmFollowsTheSameSchedule) {
  Matrix same(60, 12);
  for (int t = 0; t < same.rows(); ++t)
    std::ranges::copy(RandomMatrix(1, 12, 1).Row(0), same.Row(t).begin());
  WriteObject(Path("same"), same, /*binary=*/true);
  WriteFile("scp", "a same\nb same\n");
  for (const char* bug : {"true", "false"}) {
    ExpectSameRbm("gauss", "scp:scp",
                  fmt::format("--learn-rate=0.02 --minibatch-size=10 --momentum-steps=3 "
                              "--momentum-step-period=25 --with-bug={}",
                              bug));
  }
}

TEST_F(KaldiProgramsTest, AnRbmThatRunsAwayIsShrunkAlike) {
  Succeed(
      "echo '<Rescale> <InputDim> 12 <OutputDim> 12 <InitParam> 0.01' | nnet-initialize - quiet");
  ExpectSameRbm("gauss", "ark:train.feats", "--feature-transform=quiet");
}

}  // namespace
}  // namespace doppio
