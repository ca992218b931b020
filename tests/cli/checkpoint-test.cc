// Runs that are killed, stopped or spoilt, and then go on.
#include <random>

#include "support/device-fixture.h"
#include "support/matrices.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Runs `train` until it has been killed $1 times, each at a random moment after a new checkpoint.
// Whenever it gets to the end, its model must be `expected`, and it starts afresh.
constexpr std::string_view kKillLoop = R"(
newest() { ls saved 2>/dev/null | sort -V | tail -n 1; }
RANDOM=1 kills=0
while ((kills < $1)); do
  before=$(newest)
  train --checkpoint-dir=saved --checkpoint-seconds=0.001 2>>log &
  while kill -0 $! 2>/dev/null && [[ $(newest) == "$before" ]]; do :; done
  sleep 0.0$((RANDOM % 2))$((RANDOM % 10))
  kill -KILL $! 2>/dev/null
  wait $! 2>/dev/null
  case $? in
    137) ((++kills)) ;;
    0) cmp out expected && rm -r out saved || exit 1 ;;
    *) cat log >&2; exit 1 ;;
  esac
done
(train --checkpoint-dir=saved 2>>log) && cmp out expected
)";

class ResumingTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    std::mt19937 random(1);
    std::vector<int> lengths(90);
    for (int& length : lengths) length = static_cast<int>(30 + random() % 100);
    WriteCorpus(Path("train"), lengths, 7, 5);
    WriteCorpus(Path("dev"), {300, 200, 50}, 7, 5, 2);
    Succeed("nnet-initialize net:7,dropout:0.1,splice:1 transform");
  }

  /// Returns the log of all the runs.
  std::string ExpectToSurvive(int kills, std::string_view program, std::string_view rest) {
    const std::string train = fmt::format(
        "train() {{ exec {} {} --feature-transform=transform --profile-json=json \"$@\" {}; }}\n",
        program, GpuFlag(), rest);
    Succeed(train + "(train 2>whole.log) && mv out expected && mv json whole.json");
    Succeed(fmt::format("set -- {}\n{}{}", kills, train, kKillLoop));
    const std::string log = ReadFile("log");
    EXPECT_THAT(log, AllOf(HasSubstr("Resuming from"), Not(HasSubstr("damaged"))));
    EXPECT_EQ(LastNumberAfter(log, "AvgLoss: "),
              LastNumberAfter(ReadFile("whole.log"), "AvgLoss: "));
    return log;
  }
};

TEST_P(ResumingTest, ADnnUnderNewbobEndsWithTheSameBytes) {
  Succeed("nnet-initialize net:21,sigmoid:64,dropout:0.2,softmax:5 init");
  ExpectToSurvive(20, "nnet-train",
                  "--minibatch-size=16 --randomizer-size=1000 --momentum=0.5 --learn-rate=0.1 "
                  "--max-iters=12 --min-iters=2 --average-last=2 --cv-features=ark:dev.feats "
                  "--cv-targets=ark:dev.ali 'ark:cat train.feats |' ark:train.ali init out");
  EXPECT_THAT(ReadFile("whole.log"), HasSubstr("is rejected"));
}

TEST_P(ResumingTest, AnLstmWithAdamEndsWithTheSameBytes) {
  Succeed("nnet-initialize net:21,lstm:32/16,dropout:0.2,softmax:5 init");
  ExpectToSurvive(20, "nnet-train",
                  "--optimizer=adamw --lr-schedule=cosine --warmup-steps=50 --max-iters=12 "
                  "--clip-norm=1 --time-masks=1 --frame-subsampling-factor=2 --num-streams=3 "
                  "--batch-size=5 ark:train.feats 'ark:cat train.ali |' init out");
}

TEST_P(ResumingTest, SoDoesABlstmUnderCtc) {
  Succeed("nnet-initialize net:21,blstm:16,softmax:5 init");
  Succeed("for i in $(seq -w 0 89); do echo u$i 1 $((1 + 10#$i % 4)) 3; done >labels");
  ExpectToSurvive(3, "nnet-train",
                  "--objective-function=ctc --optimizer=adamw --max-iters=4 --num-streams=3 "
                  "ark:train.feats ark:labels init out");
}

TEST_P(ResumingTest, SoDoesATdnnfWithTwoHeads) {
  Succeed(
      "nnet-initialize "
      "net:21,tdnn:16,tdnnf:16/8/1/0.1,subsample:3,tdnnf:16/8,head:a,softmax:5,head:b,prefinal:16/"
      "8,softmax:5 init");
  ExpectToSurvive(10, "nnet-train",
                  "--objective-function=a=xent,b=0.1*xent --max-iters=6 --average-last=2 "
                  "--num-streams=3 --batch-size=6 "
                  "ark:train.feats ark:train.ali init out");
}

TEST_P(ResumingTest, SoDoesAnRbm) {
  Succeed(
      "echo '<Rbm> <InputDim> 21 <OutputDim> 30 <VisibleType> gauss <HiddenType> bern' | "
      "nnet-initialize - init");
  ExpectToSurvive(3, "rbm-train-cd1-frmshuff",
                  "--learn-rate=0.01 --minibatch-size=10 --momentum-step-period=999 --num-iters=4 "
                  "--with-bug=false init ark:train.feats out");
}

DOPPIO_ON_ALL_DEVICES(ResumingTest);

class CheckpointTest : public SandboxTest {
 protected:
  static constexpr std::string_view kFlags =
      "--use-gpu=no --minibatch-size=400 --randomizer-size=1000 --checkpoint-dir=saved";

  CheckpointTest() {
    WriteCorpus(Path("train"), std::vector(60, 1000), 2, 3);
    Succeed("nnet-initialize net:2,sigmoid:5,softmax:3 init");
    Succeed(Command() + " && mv out expected && rm -r saved");
    WriteFile("out", "old");
  }

  static std::string Command(std::string_view flags = "",
                             std::string_view data = "ark:train.feats ark:train.ali init") {
    return fmt::format("nnet-train {} {} {} out", kFlags, flags, data);
  }

  /// The features' pipe fails half way.
  void RunHalf() {
    Failure(Command("--checkpoint-seconds=0",
                    "'ark:head -c 240500 train.feats; exit 1 |' ark:train.ali init"));
  }

  template <typename... Parts>
  void ExpectRefused(const std::string& command, const Parts&... parts) {
    EXPECT_THAT(Failure(command), AllOf(HasSubstr(parts)...));
    EXPECT_EQ(ReadFile("out"), "old");
  }

  void ExpectToEndWell(const std::string& command, std::string_view part) {
    EXPECT_THAT(Succeed(command).err, HasSubstr(part));
    EXPECT_EQ(ReadFile("out"), ReadFile("expected"));
  }
};

TEST_F(CheckpointTest, ASignalSavesAndStopsEvenWhileThePipeIsSilent) {
  for (const auto& [name, status] : {std::pair("TERM", 143), std::pair("INT", 130)}) {
    WriteFile("out", "old");
    const CommandResult stopped = Shell(
        fmt::format("rm -rf saved; env --default-signal=INT {} & "
                    "until compgen -G 'saved/checkpoint-*' || ! kill -0 $!; do sleep 0.01; done; "
                    "kill -{} $!; wait $!",
                    Command("--checkpoint-seconds=0",
                            "'ark:head -c 240500 train.feats; sleep 60 |' ark:train.ali init"),
                    name));
    EXPECT_EQ(stopped.status, status);
    EXPECT_THAT(stopped.err, HasSubstr("The same command resumes"));
    EXPECT_EQ(ReadFile("out"), "old");
    ExpectToEndWell("cat train.feats | " + Command("", "ark:- ark:train.ali init"), "Resuming");
  }
}

TEST_F(CheckpointTest, BadDataCostNoWork) {
  ExpectRefused(Command("", "'ark:head -c 240500 train.feats |' ark:train.ali init"), "cut short");
  ExpectToEndWell(Command(), "iteration 1, step ");
}

TEST_F(CheckpointTest, AFinishedRunOnlyWritesItsResultsAgain) {
  const std::string command = Command("--log-file=log --profile-json=json");
  Succeed(command + " && rm out && mv json first");
  ExpectToEndWell(command, "training has ended");
  EXPECT_EQ(Succeed("grep -c AvgLoss log; wc -l <json").out, "1\n1\n");
}

TEST_F(CheckpointTest, ADamagedOneFallsBackOnTheOneBefore) {
  RunHalf();
  EXPECT_EQ(Succeed("ls saved | wc -l").out, "2\n");
  const std::string newest = "\"saved/$(ls saved | sort -V | tail -n 1)\"";
  Succeed("printf x | dd conv=notrunc bs=1 seek=200 of=" + newest + " && cp -r saved kept");
  ExpectToEndWell(Command(), "is damaged");

  WriteFile("out", "old");
  Succeed("rm -r saved && cp -r kept saved && truncate -s 100 saved/*");
  ExpectRefused(Command(), "all checkpoints", "damaged");
  Succeed("rm -r saved && mv kept saved && sed -i '1s/1/2/' " + newest);
  ExpectRefused(Command(), "format 2", "up to format 1");
}

TEST_F(CheckpointTest, OneFromAnotherRunIsRefusedWithWhatDiffers) {
  RunHalf();
  ExpectRefused(Command("--learn-rate=0.5 --seed=1"), "--learn-rate was '0.00512' and is now '0.5'",
                "--seed was '777'");
  ExpectRefused(Command("", "ark:train.feats ark:train.ali expected"), "another model");
  Succeed("nnet-initialize net:2,splice:0 transform");
  ExpectRefused(Command("--feature-transform=transform"), "another --feature-transform");

  WriteCorpus(Path("other"), std::vector(60, 1000), 2, 3, 2);
  ExpectRefused(Command("", "ark:other.feats ark:train.ali init"), "other data", "other features");
  ExpectRefused(Command("", "ark:train.feats ark:other.ali init"), "other data", "other targets");
  WriteCorpus(Path("short"), {1000}, 2, 3);
  ExpectRefused(Command("", "ark:short.feats ark:short.ali init"), "other data", "these end after");

  Succeed("mv train.feats 'new place'");
  ExpectToEndWell(Command("--profile=off", "'ark:new place' ark:train.post init"), "Resuming");
  WriteFile("out", "old");
  WriteCorpus(Path("longer"), std::vector(61, 1000), 2, 3);
  const std::string longer = "ark:longer.feats ark:longer.ali init";
  ExpectRefused(Command("", longer), "60 usable utterances", "now 61");
  ExpectToEndWell(Command("--require-same-data=false", longer), "training has ended");
}

TEST_F(CheckpointTest, TwoRunsCannotShareAFolder) {
  ExpectRefused("mkdir saved && flock saved " + Command(), "another run", "saved");
}

TEST_F(CheckpointTest, DivergenceKeepsTheLastGoodModel) {
  WriteFile("wild", "z [ 1e30 1e30\n 1e30 1e30 ]\n");
  WriteFile("wild.ali", "z 0 1\n");
  Succeed("echo '<AffineTransform> <InputDim> 2 <OutputDim> 3' | nnet-initialize - linear");
  ExpectRefused(Command("--objective-function=mse --learn-rate=0.0002 --checkpoint-seconds=0",
                        "'ark:cat train.feats wild |' 'ark:cat train.ali wild.ali |' linear"),
                "diverged", "is in out.last-good");
  const auto loss_of = [&](const std::string& model) {
    return LastNumberAfter(Succeed("nnet-train --use-gpu=no --cross-validate "
                                   "--objective-function=mse ark:train.feats ark:train.ali " +
                                   model)
                               .err,
                           "AvgLoss: ");
  };
  EXPECT_LT(loss_of("out.last-good"), 0.5 * loss_of("linear"));
}

}  // namespace
}  // namespace doppio
