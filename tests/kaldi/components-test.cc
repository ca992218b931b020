// Each of the rarer components against Kaldi: its first values, its file, its output, its training.
#include "support/component-cases.h"
#include "support/matrices.h"
#include "support/sandbox.h"
#include "support/training-data.h"

namespace doppio {
namespace {

class KaldiComponentTest : public KaldiTest, public testing::WithParamInterface<ComponentCase> {
 protected:
  void SetUp() override {
    KaldiTest::SetUp();
    if (IsSkipped()) return;
    WriteFile("proto", GetParam().prototype);
    WriteCorpus(Path("train"), {41, 7, 30, 22}, 12,
                6);  // whole batches, since Kaldi drops the rest
    Succeed(MakeNestedFiles() + " && $KALDI/nnet-initialize --seed=5 proto init");
  }

  void ExpectSameOutput(const std::string& ours, const std::string& theirs) {
    Succeed(
        fmt::format("nnet-forward --num-streams=3 {} ark:train.feats ark:a && "
                    "$KALDI/nnet-forward {} ark:train.feats ark:b",
                    ours, theirs));
    EXPECT_LT(TableError(Path("a"), Path("b")), 1e-4) << ours << " and " << theirs;
  }

  void ExpectSameTraining() {
    const std::string& trainer = GetParam().trainer;
    const auto train = [&](std::string_view folder, std::string_view flags,
                           std::string_view model) {
      const size_t name = std::min(trainer.find(' '), trainer.size());
      const std::string log =
          Succeed(fmt::format("{}{} --use-gpu=no --learn-rate=0.004 --momentum=0.5 "
                              "--l2-penalty=0.01{} {} ark:train.feats ark:train.post init {}",
                              folder, trainer.substr(0, name), trainer.substr(name), flags, model))
              .err;
      return LastNumberAfter(log, "AvgLoss:");
    };
    const double loss = train("$KALDI/", "", "theirs");
    for (const char* fuse : {"--fuse=true", "--fuse=false"}) {
      EXPECT_NEAR(train("", fuse, "ours") / loss, 1, 1e-4) << fuse;
      EXPECT_LT(UpdateError(Path("init"), Path("theirs"), Path("ours")), 2e-4) << fuse;
    }
  }
};

TEST_P(KaldiComponentTest, StartsIsStoredRunsAndLearnsAlike) {
  Succeed("nnet-initialize --seed=5 proto fresh");
  const std::vector<Matrix> theirs = ReadParameters(Path("init"));
  const std::vector<Matrix> ours = ReadParameters(Path("fresh"));
  for (size_t i = 0; i < theirs.size(); ++i)
    EXPECT_THAT(ours.at(i), MatrixNear(theirs[i], 1e-6F)) << i;

  Succeed(
      "nnet-copy init copy && nnet-copy --binary=false fresh our.txt && $KALDI/nnet-copy "
      "--binary=false init their.txt");
  EXPECT_TRUE(ReadFile("copy") == ReadFile("init"));
  ExpectSameOutput("init", "fresh");
  ExpectSameOutput("their.txt", "our.txt");
  if (!GetParam().trainer.empty()) ExpectSameTraining();
}

INSTANTIATE_TEST_SUITE_P(Cases, KaldiComponentTest, testing::ValuesIn(ComponentCases()),
                         [](const auto& param) { return param.param.name; });

}  // namespace
}  // namespace doppio
