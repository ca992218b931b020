// The recurrent trainers as users run them, on each device.
#include "support/device-fixture.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class LstmTrainingTest : public DeviceTest {
 protected:
  void Prepare(const std::string& layers) {
    WriteCorpus(Path("train"), {41, 7, 66, 23, 1, 50, 49, 35, 18, 67, 3}, 13, 11);
    Succeed(fmt::format("nnet-initialize net:13,{},softmax:11 init", layers));
  }

  std::string Train(const std::string& flags, const std::string& model) {
    return Succeed(fmt::format("nnet-train {} --learn-rate=0.002 --momentum=0.5 --num-streams=3 "
                               "--max-iters=2 {} ark:train.feats ark:train.ali init {}",
                               GpuFlag(), flags, model))
        .err;
  }

  void ExpectFastPathsFollowThePlainOne(const std::string& layers,
                                        const std::string& op = "DiffLstmSequence") {
    SCOPED_TRACE(layers);
    Prepare(layers);
    const auto error = [&] { return UpdateError(Path("init"), Path("plain"), Path("fast")); };
    Train("--use-gpu=no --precision=fp32 --fuse=false", "plain");
    for (const char* fuse : {"--fuse=true", "--fuse=false"}) {
      Train(fmt::format("--precision=fp32 {}", fuse), "fast");
      EXPECT_LT(error(), 2e-4) << fuse;
    }
    if (!HasMixed()) return;
    EXPECT_THAT(Train("--precision=mixed --fuse=false", "fast"), Not(HasSubstr("LstmSequence")));
    EXPECT_LT(error(), 0.03);
    const std::string log = Train("--precision=mixed", "fast");
    EXPECT_THAT(log, AllOf(testing::ContainsRegex("[ \n]360 frames in "), HasSubstr("% padding")));
    EXPECT_EQ(log.find(op) != std::string::npos, FusesMixed()) << log;
    EXPECT_EQ(log.find("LstmCell") == std::string::npos, FusesMixed()) << log;
    EXPECT_LT(error(), 0.03);
    Train("--precision=mixed --profile=full", "again");
    EXPECT_TRUE(ReadFile("again") == ReadFile("fast"));
  }
};

TEST_P(LstmTrainingTest, OneDirectionInChunks) {
  ExpectFastPathsFollowThePlainOne("lstm:135/21,lstm:33");
}

TEST_P(LstmTrainingTest, TwoDirectionsOverWholeUtterances) {
  ExpectFastPathsFollowThePlainOne("blstm:35,tanh:20,splice:1,blstm:135/21");
}

TEST_P(LstmTrainingTest, ProjectionsTooNarrowToFold) {
  if (!device().is_gpu()) return;  // the CPU folds none of the tests above either
  ExpectFastPathsFollowThePlainOne("lstm:2100/21");
  ExpectFastPathsFollowThePlainOne("blstm:2100/21");
}

TEST_P(LstmTrainingTest, AStackAsAWavefront) {
  ExpectFastPathsFollowThePlainOne("tanh:20,lstm:135/21,lstm:135,lstm:135/40",
                                   device().is_gpu() ? "DiffLstmWavefront" : "DiffLstmSequence");
}

// A GPU's backward pass then spreads the streams over its blocks otherwise than the forward pass.
TEST_P(LstmTrainingTest, ManyStreamsAtOnce) {
  if (!HasMixed()) return;
  Prepare("blstm:135/21,blstm:500/200");
  WriteCorpus(Path("train"), std::vector(75, 9), 13, 11);
  Train("--num-streams=37 --use-gpu=no --precision=fp32 --fuse=false", "plain");
  EXPECT_THAT(Train("--num-streams=37 --precision=mixed", "fast"),
              HasSubstr(FusesMixed() ? "DiffLstmSequence" : "DiffLstmCell"));
  EXPECT_LT(UpdateError(Path("init"), Path("plain"), Path("fast")), 0.03);
}

TEST_P(LstmTrainingTest, TheLossDoesNotDependOnTheBatching) {
  const auto loss = [&](const std::string& program) {
    return LastNumberAfter(Succeed(fmt::format("{} {} --precision=fp32 --cross-validate "
                                               "ark:train.feats ark:train.ali trained",
                                               program, GpuFlag()))
                               .err,
                           "AvgLoss:");
  };
  Prepare("lstm:20/9");
  Train("--learn-rate=0.005", "trained");
  const double one_by_one = loss("nnet-train-perutt");
  EXPECT_NEAR(loss("nnet-train-multistream --num-streams=3 --batch-size=7"), one_by_one, 2e-5);
  EXPECT_NEAR(loss("nnet-train-multistream --num-streams=50"), one_by_one, 2e-5);
  Prepare("splice:2,blstm:20/9");
  Train("--learn-rate=0.005", "trained");
  EXPECT_NEAR(loss("nnet-train-multistream-perutt --num-streams=4"), loss("nnet-train-perutt"),
              2e-5);
}

TEST_P(LstmTrainingTest, AnotherProcessOnTheDeviceChangesNothing) {
  if (!HasMixed()) return;
  // On a GPU, both processes fill the card with blocks that wait for each other.
  WriteCorpus(Path("train"), std::vector(device().is_gpu() ? 160 : 2, 100), 13, 11);
  Succeed(fmt::format("nnet-initialize net:13,blstm:{}/64,softmax:11 init",
                      device().is_gpu() ? 512 : 8));
  const std::string train =
      "nnet-train --precision=mixed --num-streams=40 --learn-rate=1e-5 "
      "--num-threads=1 --profile=off " +
      GpuFlag();
  Succeed(fmt::format(R"({0} --max-iters=9 {1} alone
      {0} --max-iters=1000000 {1} never 2>other.log &
      trap "kill $!" EXIT
      until grep -qs 'Iteration 2' other.log; do kill -0 $! && sleep 0.1 || exit; done
      {0} --max-iters=9 {1} shared && kill -0 $!)",
                      train, "ark:train.feats ark:train.ali init"));
  EXPECT_TRUE(ReadFile("alone") == ReadFile("shared"));
}

TEST_P(LstmTrainingTest, TheTableSaysWhenAGpuFallsBack) {
  Prepare("lstm:4400/8");
  const std::string log = Train("--max-iters=1", "out");
  EXPECT_THAT(log, HasSubstr(device().is_gpu() ? "DiffLstmCell" : "DiffLstmSequence"));
  EXPECT_EQ(log.find("4400 cells ran step by step") != std::string::npos, device().is_gpu());
}

TEST_P(LstmTrainingTest, AFlagOfAnotherBatchingIsRefused) {
  Prepare("blstm:4");
  EXPECT_THAT(Failure("nnet-train --minibatch-size=9 ark:train.feats ark:train.ali init out"),
              HasSubstr("--minibatch-size has no meaning for batches of utterances"));
}

DOPPIO_ON_ALL_DEVICES(LstmTrainingTest);

}  // namespace
}  // namespace doppio
