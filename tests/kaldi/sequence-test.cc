// The two sequence trainers against Kaldi's, on lattices from Kaldi's decoder.
#include "kaldi/small-language.h"
#include "support/training-data.h"

namespace doppio {
namespace {

class KaldiSequenceTest : public SmallLanguageTest {
 protected:
  void SetUp() override {
    SmallLanguageTest::SetUp();
    if (IsSkipped()) return;
    WriteMonophoneGraph();
    WriteCorpus(Path("data"), {31, 80, 57, 120, 44, 66}, 7, 10);
    WriteFile("counts", "[ 5 9 3 20 1 17 8 8 2 30 ]");
    // The best path at another scale is the alignment, and one utterance has none.
    Succeed(
        R"(nnet-initialize net:7,splice:1 transform && nnet-initialize net:21,sigmoid:16,softmax:10 init &&
        nnet-forward --feature-transform=transform --apply-log init ark:data.feats ark:- |
          $KALDI/latgen-faster-mapped --acoustic-scale=0.5 --lattice-beam=5 mdl HCLG.fst ark:- ark:lattices &&
        $KALDI/lattice-best-path --acoustic-scale=3 ark:lattices ark:/dev/null ark,t:- | sed 3d >ali)");
  }

  void ExpectSameIteration(std::string_view program, const std::string& label,
                           std::string_view flags) {
    const auto train = [&](std::string_view folder, std::string_view model) {
      return Succeed(fmt::format(
                         "{}{} --use-gpu=no --learn-rate=0.003 --feature-transform=transform {} "
                         "init mdl ark:data.feats ark:lattices ark:ali {}",
                         folder, program, flags, model))
          .err;
    };
    const std::string theirs = train("$KALDI/", "theirs");
    const std::string ours = train("", "ours");
    EXPECT_LT(UpdateError(Path("init"), Path("theirs"), Path("ours")), 1e-3) << flags;
    EXPECT_NEAR(LastNumberAfter(ours, label), LastNumberAfter(theirs, label), 1e-4) << flags;
  }
};

TEST_F(KaldiSequenceTest, MmiMovesTheWeightsAsKaldiDoes) {
  for (const char* flags :
       {"", "--acoustic-scale=0.1 --class-frame-counts=counts --drop-frames=false --momentum=0.5",
        "--acoustic-scale=0.3 --lm-scale=0.6 --old-acoustic-scale=0.4 --max-frames=100",
        "--class-frame-counts=counts --prior-scale=0.5 --l2-penalty=0.001"})
    ExpectSameIteration("nnet-train-mmi-sequential", "MMI-objective/frame is ", flags);
}

TEST_F(KaldiSequenceTest, APriorScaleWithoutCountsGivesAWarning) {
  EXPECT_THAT(Succeed("nnet-train-mmi-sequential --use-gpu=no --feature-transform=transform "
                      "--prior-scale=0.5 init mdl ark:data.feats ark:lattices ark:ali out")
                  .err,
              testing::HasSubstr("--prior-scale changes nothing"));
}

TEST_F(KaldiSequenceTest, MpeAndSmbrMoveTheWeightsAsKaldiDoes) {
  for (const char* flags :
       {"", "--do-smbr=true --acoustic-scale=0.1 --class-frame-counts=counts",
        "--silence-phones=1:3 --lm-scale=0.6", "--silence-phones=1:3 --do-smbr=true",
        "--silence-phones=1:3 --one-silence-class=true --old-acoustic-scale=0.4",
        "--silence-phones=1:3 --one-silence-class=true --do-smbr=true"})
    ExpectSameIteration("nnet-train-mpe-sequential", "average frame-accuracy is ", flags);
}

}  // namespace
}  // namespace doppio
