// nnet-train under mpirun, on this machine. On a GPU the ranks share the card.
#include "support/device-fixture.h"
#include "support/matrices.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class RanksTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    if (!HasMpi()) GTEST_SKIP() << "MPI is missing";
    WriteCorpus(Path("train"), {101, 7, 150, 62, 1, 142, 90, 35, 77, 18, 121}, 13, 5);
    Succeed(
        "copy-feats ark:train.feats ark,scp:train.ark,train.scp && "
        "nnet-initialize net:13,splice:1 transform");
  }

  void Initialize(std::string_view layers) {
    Succeed(fmt::format("nnet-initialize net:39,{} init", layers));
  }

  /// 0 ranks are a process without a launcher.
  std::string Command(int ranks, std::string_view flags, std::string_view model,
                      std::string_view data = "scp:train.scp ark:train.ali init") const {
    return fmt::format("{} nnet-train {} --precision=fp32 --feature-transform=transform {} {} {}",
                       MpiLauncher(ranks), GpuFlag(), flags, data, model);
  }

  double ErrorOf(std::string_view actual, std::string_view expected) {
    return UpdateError(Path("init"), Path(expected), Path(actual));
  }

  /// Returns the log of the last run.
  std::string ExpectToMatchOneProcess(std::initializer_list<int> counts, const std::string& flags,
                                      std::string_view data = "scp:train.scp ark:train.ali init") {
    const std::string alone = Succeed(Command(0, flags, "one", data)).err;
    std::string log;
    for (const int ranks : counts) {
      log = Succeed(Command(ranks, "--parallel=sync " + flags, "many", data)).err;
      EXPECT_LT(ErrorOf("many", "one"), 1e-4) << ranks << " ranks";
      EXPECT_NEAR(LastNumberAfter(log, "AvgLoss: "), LastNumberAfter(alone, "AvgLoss: "), 1e-4);
    }
    return log;
  }

  /// Kills rank 1 once there is a checkpoint, and then runs the same command again.
  void ExpectToSurvive(const std::string& flags) {
    Succeed(Command(3, flags, "expected"));
    WriteFile("killed", R"(#!/bin/bash
        if ((OMPI_COMM_WORLD_RANK == 1)); then
          (until compgen -G 'saved/checkpoint-??'; do sleep 0.001; done; kill -KILL $$) &
        fi
        exec "$@")");
    std::string command =
        Command(3, flags + " --checkpoint-dir=saved --checkpoint-seconds=0", "out");
    command.insert(command.find("nnet-train"), "bash killed ");
    command.insert(command.find("mpirun"), "timeout 30 ");
    EXPECT_EQ(Shell(command).status, 137) << "124 would be the time limit";
    EXPECT_FALSE(Exists("out"));

    const std::string resumes = flags + " --checkpoint-dir=saved";
    EXPECT_THAT(Shell(Command(2, resumes, "out")).err, HasSubstr("3 rank(s), and there are now 2"));
    EXPECT_THAT(Succeed(Command(3, resumes, "out")).err,
                AllOf(HasSubstr("Resuming from"), Not(HasSubstr("has ended"))));
    EXPECT_TRUE(ReadFile("out") == ReadFile("expected"));
  }
};

TEST_P(RanksTest, SynchronousRanksTrainTheDnnOfOneProcess) {
  Initialize("sigmoid:130,dropout:0.2,relu:129,softmax:5");
  // The last batch has 804 - 11 x 73 = 1 frame.
  const std::string log = ExpectToMatchOneProcess(
      {1, 2, 3},
      "--minibatch-size=73 --momentum=0.5 --l2-penalty=0.001 --learn-rate=0.001 --max-iters=2 "
      "--cv-features=ark:train.feats --cv-targets=ark:train.ali --log-file=log "
      "--profile-json=json");
  EXPECT_THAT(log, AllOf(HasSubstr("\nAllReduce "), HasSubstr("(waiting for other ranks)"),
                         HasSubstr("slowest is rank"), HasSubstr(" 804 frames in")));
  EXPECT_EQ(Succeed("grep -c 'Running on' log; wc -l <json").out, "1\n2\n");
}

TEST_P(RanksTest, AndItsLstm) {
  Initialize("lstm:70/61,dropout:0.2,softmax:5");
  ExpectToMatchOneProcess({2, 3},
                          "--num-streams=5 --batch-size=7 --learn-rate=0.001 --clip-norm=0.1");
}

TEST_P(RanksTest, AndItsBlstmUnderCtcWithAdam) {
  Initialize("blstm:9,layernorm,softmax:5");
  Succeed("for i in $(seq -w 0 10); do echo u$i $((1 + 10#$i % 4)); done >labels");
  // With so large an epsilon, no rounding decides the sign of a step.
  ExpectToMatchOneProcess({3},
                          "--objective-function=ctc --num-streams=4 --optimizer=adamw "
                          "--adam-epsilon=1 --learn-rate=0.01 --time-masks=2",
                          "scp:train.scp ark:labels init");
}

// Three ranks get parts of 2, 2 and 1 chunks, so the last has a stream of padding.
TEST_P(RanksTest, AndItsTdnnfWithTheBatchNormsOfTheWholeBatch) {
  Initialize("tdnn:17,tdnnf:17/5/1/0.2,subsample:2,tdnnf:17/5,softmax:5");
  ExpectToMatchOneProcess({2, 3}, "--num-streams=5 --batch-size=9 --learn-rate=0.002");
  Initialize("relu:17,batchnorm,softmax:5");
  ExpectToMatchOneProcess({2}, "--minibatch-size=75 --learn-rate=0.002");
}

TEST_P(RanksTest, AndItsTdnnUnderLfMmiWhichBlocksTrainToo) {
  Succeed(
      R"(echo a A >lexicon && hmm-init --lfmmi lexicon hmm && feat-to-len scp:train.scp ark,t:- |
      awk '{ printf "%s", $1; for (t = 0; t < $2; ++t) printf " %d", 2 * (int(t / 6) % 5) + (t % 6 > 0); print "" }' >ali &&
      make-denominator hmm ark:ali den && make-numerators hmm ark:ali ark:num)");
  Initialize("tdnn:16,subsample:3,head:output,linear:10,head:output-xent,softmax:10");
  const std::string flags =
      "--objective-function='output=lfmmi,output-xent=0.1*xent' --denominator=den "
      "--learn-rate=0.001 --num-streams=5 --batch-size=12 --max-iters=2 --cache-size=1M";
  const std::string data = "scp:train.scp ark:num init";
  const std::string synchronous = ExpectToMatchOneProcess({3}, flags, data);
  const std::string blocks =
      Succeed(Command(2, "--parallel=bmuf " + flags + " --max-iters=8", "out", data)).err;
  EXPECT_LT(LastNumberAfter(blocks, "AvgLoss: "), LastNumberAfter(synchronous, "AvgLoss: "));
}

TEST_P(RanksTest, BlocksAverageABatchNormsStatistics) {
  Initialize("batchnorm,softmax:5");
  Succeed(Command(0, "--minibatch-size=400", "one"));
  Succeed(Command(2, "--parallel=bmuf --minibatch-size=1000", "many"));
  // Each rank has counted its part of the 804 frames.
  EXPECT_EQ(ReadParameters(Path("many"))[2](0, 0), 402);
  EXPECT_LT(RelativeError(ReadParameters(Path("many"))[1], ReadParameters(Path("one"))[1]), 0.1);
}

// With one step in each block, and one utterance in each step, the mean of the ranks' changes is
// one step on all of them at half the rate, and block momentum is Nesterov's.
TEST_P(RanksTest, BlocksFollowTheirFormula) {
  Initialize("sigmoid:9,softmax:5");
  const std::string flags =
      "--batching=utterances --num-streams=1 --randomize=false --learn-rate=0.002";
  const auto step = [&](int first, int last, std::string_view from, std::string_view to) {
    Succeed(Command(
        0, "--randomize=false --minibatch-size=999 --learn-rate=0.001", to,
        fmt::format("'scp:sed -n {},{}p train.scp |' ark:train.ali {}", first, last, from)));
  };
  const std::string three = "'scp:sed 3q train.scp |' ark:train.ali init";
  step(1, 2, "init", "first");
  step(3, 3, "first", "second");
  const std::string log =
      Succeed(Command(2, flags + " --parallel=average --sync-steps=1", "mean", three)).err;
  EXPECT_LT(ErrorOf("mean", "second"), 1e-4);
  EXPECT_THAT(log, AllOf(HasSubstr("Done 3 files"), HasSubstr(" 258 frames in")));

  // The second block starts from init + 1.5 G, which one step at 1.5 times the rate also reaches.
  Succeed(Command(0, "--minibatch-size=999 --learn-rate=0.0015", "ahead",
                  "'scp:sed 2q train.scp |' ark:train.ali init"));
  step(3, 3, "ahead", "nesterov");
  Succeed(Command(2, flags + " --parallel=bmuf --sync-steps=1", "filtered", three));
  EXPECT_LT(ErrorOf("filtered", "nesterov"), 1e-4);
  Succeed(Command(2, flags + " --parallel=bmuf --sync-steps=1 --block-momentum=0", "plain", three));
  EXPECT_LT(ErrorOf("plain", "mean"), 1e-4);
}

TEST_P(RanksTest, AKilledRankEndsTheJobAndTheSameCommandResumes) {
  Initialize("lstm:8,dropout:0.2,softmax:5");
  ExpectToSurvive("--num-streams=4 --batch-size=1 --optimizer=adamw --max-iters=8");
}

TEST_P(RanksTest, InBlocksToo) {
  Initialize("lstm:8,dropout:0.2,softmax:5");
  ExpectToSurvive(
      "--parallel=bmuf --sync-steps=3 --num-streams=2 --batch-size=3 --optimizer=adamw "
      "--lr-schedule=cosine --max-iters=8");
}

DOPPIO_ON_ALL_DEVICES(RanksTest);

class RankFaultTest : public RanksTest {};

TEST_P(RankFaultTest, ARankWithoutDataNeitherHangsNorLosesAny) {
  Initialize("softmax:5");
  const std::string log =
      Succeed(
          Command(
              3, "--parallel=bmuf --max-skipped=0.5 --minibatch-size=3", "out",
              "'scp:sed 2q train.scp |' 'ark:ali-to-post ark:train.ali ark,t:- | sed 2d |' init"))
          .err;
  EXPECT_THAT(log, AllOf(HasSubstr("Done 1 files, 1 with no tgt_mats"), HasSubstr("(u01)"),
                         HasSubstr(" 101 frames in")));
}

TEST_P(RankFaultTest, AllStopWithTheMessageOfTheOneThatFailed) {
  Initialize("softmax:5");
  WriteFile("out", "old");
  const auto expect_refused = [&](std::string_view flags, std::string_view data,
                                  std::string_view part) {
    const CommandResult result = Shell(Command(2, flags, "out", data));
    EXPECT_EQ(result.status, 255);
    EXPECT_THAT(result.err, HasSubstr(part));
    EXPECT_EQ(ReadFile("out"), "old");
  };
  Succeed("sed '2s/ .*/ absent/' train.scp >bad.scp");
  expect_refused("--parallel=bmuf", "scp:bad.scp ark:train.ali init",
                 "utterance u01: can't open absent");
  expect_refused("", "ark:- ark:train.ali init", "each rank needs it");
  expect_refused("", "'scp:sed $((3 + OMPI_COMM_WORLD_RANK))q train.scp |' ark:train.ali init",
                 "the ranks must have the same data");
  const std::string other_order =
      "'scp:sort $([[ $OMPI_COMM_WORLD_RANK == 0 ]] || echo -r) train.scp |' ark:train.ali init";
  expect_refused("", other_order, "in the same order");
  expect_refused("--parallel=bmuf", other_order, "in the same order");
  expect_refused("--sync-steps=5", "scp:train.scp ark:train.ali init", "needs --parallel=bmuf");
}

TEST_P(RankFaultTest, ASignalToOneRankSavesAndStopsAll) {
  Initialize("softmax:5");
  // The signal ends that rank's pipe too.
  for (const std::string mode : {"sync", "bmuf"}) {
    const CommandResult result =
        Shell(Command(2, fmt::format("--parallel={0} --checkpoint-dir={0}", mode), "out",
                      "'scp:((OMPI_COMM_WORLD_RANK == 0)) && cat train.scp || kill -TERM $PPID $$ "
                      "|' ark:train.ali init"));
    EXPECT_EQ(result.status, 143);
    EXPECT_THAT(result.err, HasSubstr("The same command resumes"));
    EXPECT_FALSE(Exists("out"));
  }
}

TEST_P(RankFaultTest, AStuckRankEndsTheJobWhichThenResumes) {
  Initialize("softmax:5");
  const std::string flags = "--max-iters=3 --checkpoint-seconds=0 --profile=off --checkpoint-dir=";
  Succeed(Command(2, flags + "unused", "expected"));
  // Rank 1 stops when it reads the list for the second time.
  const std::string data =
      "'scp:((OMPI_COMM_WORLD_RANK == 0)) || { echo >>reads; "
      "(($(wc -l <reads) != 2)) || kill -STOP $PPID; }; "
      "cat train.scp |' ark:train.ali init";
  // Only this run has the short limit, which a busy machine could reach by itself.
  EXPECT_THAT(Failure(Command(2, flags + "saved --rank-timeout=8", "out", data)),
              HasSubstr("no progress for 8 s"));
  EXPECT_FALSE(Exists("out"));
  EXPECT_THAT(Succeed(Command(2, flags + "saved", "out", data)).err, HasSubstr("Resuming from"));
  EXPECT_TRUE(ReadFile("out") == ReadFile("expected"));
}

TEST_P(RankFaultTest, EveryRanksWarningsAreSeen) {
  Initialize("softmax:5");
  const std::string log =
      Succeed(Command(2, "--parallel=bmuf --log-file=log", "out",
                      "scp:train.scp 'ark:ali-to-post ark:train.ali ark,t:- | sed 2d |' init"))
          .err;
  EXPECT_THAT(log, testing::ContainsRegex("WARNING.*[Rr]ank 1.*u01 is skipped"));
  EXPECT_THAT(ReadFile("log"), HasSubstr("u01 is skipped"));
}

TEST_P(RankFaultTest, OnLittleDataBlocksOfSgdAreShort) {
  Initialize("sigmoid:16,softmax:5");
  const auto loss = [&](const std::string& flags) {
    return LastNumberAfter(
        Succeed(Command(2, "--parallel=bmuf --minibatch-size=32 --max-iters=3 " + flags, "out"))
            .err,
        "AvgLoss: ");
  };
  // A rank has some 13 steps in an iteration.
  EXPECT_LT(loss(""), 0.95 * loss("--sync-steps=20"));
  EXPECT_EQ(loss("--optimizer=adamw"), loss("--optimizer=adamw --sync-steps=20"));
}

TEST_P(RankFaultTest, ARecipesStepStartsItsRanks) {
  Succeed(
      "mkdir d && cp train.scp d/feats.scp && awk '{ print $1, $1 }' train.scp >d/utt2spk &&"
      "compute-cmvn-stats scp:train.scp ark,scp:d/cmvn.ark,d/cmvn.scp");
  const auto train = [&](int ranks) {
    return Succeed(
               fmt::format("{0} DOPPIO_MPIRUN='mpirun --oversubscribe --bind-to none' "
                           "\"$SOURCE/egs/steps/train-nnet.sh\" --ranks {1} sigmoid:9,softmax:5 "
                           "d train.ali d train.ali {1} --use-gpu=no --max-iters=2",
                           MpiLauncher(0), ranks))
        .err;
  };
  EXPECT_THAT(train(1), Not(HasSubstr("AllReduce")));
  EXPECT_THAT(train(2), HasSubstr("\nAllReduce "));
  EXPECT_LT(UpdateError(Path("1/init.nnet"), Path("1/final.nnet"), Path("2/final.nnet")), 1e-4);
}

TEST_P(RankFaultTest, RanksWithFewAndManyStepsEndTheirWarmUpTogether) {
  Initialize("softmax:5");
  EXPECT_THAT(
      Succeed(Command(2,
                      "--parallel=bmuf --minibatch-size=20 --warmup-steps=20 --learn-rate=0.001 "
                      "--start-halving-impr=0.9 --end-halving-impr=0.8 --cv-features=scp:train.scp "
                      "--cv-targets=ark:train.ali",
                      "out"))
          .err,
      HasSubstr("The best model is"));
}

INSTANTIATE_TEST_SUITE_P(Devices, RankFaultTest, testing::Values("no"), DeviceName);

}  // namespace
}  // namespace doppio
