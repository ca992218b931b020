// A model from nnet-train records its feature transform and its subsampling.
#include "support/device-fixture.h"
#include "support/matrices.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::HasSubstr;
using testing::Not;

class RecordedInputTest : public DeviceTest {
 protected:
  static constexpr std::string_view kFlags =
      "--feature-transform=transform --frame-subsampling-factor=3";

  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    WriteCorpus(Path("d"), {61, 47, 50}, 7, 4);
    // The transform keeps the width, so nothing else could notice that it is missing.
    Succeed(
        "nnet-initialize --binary=false net:7,delay:5,tanh:7 transform && nnet-initialize "
        "net:7,lstm:8,softmax:4 "
        "init");
    Train(kFlags, "init", "model");
  }

  std::string Train(std::string_view flags, std::string_view from, std::string_view to,
                    std::string_view program = "nnet-train") {
    return Succeed(fmt::format("{} {} --learn-rate=0.001 {} ark:d.feats ark:d.ali {} {}", program,
                               GpuFlag(), flags, from, to))
        .err;
  }

  std::string Scores(std::string_view model, std::string_view flags = "",
                     std::string_view features = "d.feats") {
    return Succeed(fmt::format("nnet-forward {} {} ark:{} ark:- | tee scores | cksum", flags, model,
                               features))
        .out;
  }
};

TEST_P(RecordedInputTest, TheModelAloneGivesTheScoresOfItsFlags) {
  Succeed("nnet-copy --binary=false model text && sed '/<TrainedInput>/,$d' text >plain");
  const std::string expected = Scores("plain", kFlags);
  EXPECT_NE(Scores("plain"), expected);
  EXPECT_EQ(Scores("text"), expected);
  EXPECT_EQ(Scores("model"), Scores("model", kFlags));
  EXPECT_THAT(Succeed("nnet-info model").out,
              testing::EndsWith("feature-transform from 7 values: <Splice> <AffineTransform> "
                                "<Tanh>\nframe-subsampling-factor 3\n"));
}

TEST_P(RecordedInputTest, AFlagReplacesTheRecord) {
  Succeed("nnet-forward transform ark:d.feats ark:transformed");
  Scores("model");
  Succeed("mv scores expected");
  Scores("model", "--feature-transform=", "transformed");
  EXPECT_LT(TableError(Path("scores"), Path("expected")), 1e-5);
  EXPECT_EQ(Succeed("feat-to-len ark:scores").out, "54\n");
  Scores("model", "--frame-subsampling-factor=1");
  EXPECT_EQ(Succeed("feat-to-len ark:scores").out, "158\n");
}

TEST_P(RecordedInputTest, TrainingGoesOnWithIt) {
  Train(kFlags, "model", "expected");
  Train("", "model", "again");
  EXPECT_TRUE(ReadFile("again") == ReadFile("expected"));
  EXPECT_THAT(Succeed("nnet-check ark:d.feats ark:d.ali model").err,
              HasSubstr("that the model records"));
}

TEST_P(RecordedInputTest, KaldisNamesWritePlainModels) {
  EXPECT_THAT(Train("--feature-transform=transform", "init", "out", "nnet-train-multistream"),
              Not(HasSubstr("WARNING")));
  EXPECT_THAT(ReadFile("out"), testing::EndsWith("</Nnet> "));
  EXPECT_THAT(Train("", "model", "out", "nnet-train-multistream"), HasSubstr("no longer records"));
  EXPECT_THAT(ReadFile("out"), testing::EndsWith("</Nnet> "));
}

TEST_P(RecordedInputTest, NoTransformIsAppliedTwiceInModelsThatAreCutOrJoined) {
  Succeed(
      "nnet-copy --remove-last-components=2 model front && nnet-copy --remove-first-components=1 "
      "model back &&"
      "nnet-concat front back whole");
  EXPECT_TRUE(ReadFile("whole") == ReadFile("model"));
  EXPECT_THAT(ReadFile("back"), testing::EndsWith("</Nnet> "));

  WriteFile("joined", "old");
  EXPECT_THAT(Failure("nnet-concat transform model joined"),
              HasSubstr("trained on one frame in 3"));
  EXPECT_EQ(ReadFile("joined"), "old");
  Train("--feature-transform=transform", "init", "every");
  Succeed("nnet-concat transform every joined && nnet-forward every ark:d.feats ark:expected");
  Scores("joined");
  EXPECT_LT(TableError(Path("scores"), Path("expected")), 1e-5);
}

TEST_P(RecordedInputTest, ADamagedOrLaterRecordIsRefused) {
  const std::string model = ReadFile("model");
  for (const size_t kept :
       {model.find("<TrainedInput>") + 5, model.size() - 40, model.size() - 16}) {
    WriteFile("cut", model.substr(0, kept));
    EXPECT_THAT(Failure("nnet-info cut"), HasSubstr("<TrainedInput>"));
  }
  EXPECT_THAT(
      Failure("nnet-copy --binary=false model - | sed '/<TrainedInput>/s/> 1/> 2/' | nnet-info -"),
      HasSubstr("its version is 2, but this release reads version 1"));
}

DOPPIO_ON_ALL_DEVICES(RecordedInputTest);

using RecordedInputInKaldiTest = KaldiTest;

TEST_F(RecordedInputInKaldiTest, KaldiReadsTheModelWithoutIt) {
  WriteCorpus(Path("d"), {61, 47}, 7, 4);
  Succeed(
      "nnet-initialize net:7,splice:1 transform && nnet-initialize net:21,sigmoid:8,softmax:4 "
      "init");
  for (const std::string binary : {"true", "false"}) {
    Succeed("nnet-train --binary=" + binary +
            " --feature-transform=transform ark:d.feats ark:d.ali init model &&"
            "$KALDI/nnet-forward --feature-transform=transform model ark:d.feats ark:expected &&"
            "nnet-forward model ark:d.feats ark:scores");
    EXPECT_LT(TableError(Path("scores"), Path("expected")), 1e-5);
  }
  EXPECT_THAT(
      Failure("nnet-forward transform ark:d.feats ark:- | nnet-forward model ark:- ark:scores"),
      HasSubstr("give --feature-transform=''"));
}

}  // namespace
}  // namespace doppio
