// What the trainer and nnet-forward do when no flag says otherwise.
#include "base/text.h"
#include "support/matrices.h"
#include "support/sandbox.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class DefaultsTest : public SandboxTest {
 protected:
  static constexpr std::string_view kData = "ark:d.feats ark:d.ali";
  static constexpr std::string_view kHeldOut =
      "--cv-features=ark:cv.feats --cv-targets=ark:cv.ali ";

  DefaultsTest() {
    WriteCorpus(Path("d"), std::vector(40, 200), 13, 20);
    WriteCorpus(Path("cv"), {100, 100}, 13, 20, 2);
    Initialize("relu:32");
  }

  void Initialize(std::string_view layers) {
    Succeed(fmt::format("nnet-initialize net:13,{},softmax:20 init", layers));
  }

  static std::string Train(std::string_view flags, std::string_view model = "out") {
    return fmt::format("nnet-train --use-gpu=no {} {} init {}", flags, kData, model);
  }

  double LossOf(std::string_view model) {
    return LastNumberAfter(
        Succeed(fmt::format("nnet-train --use-gpu=no --cross-validate {} {}", kData, model)).err,
        "AvgLoss:");
  }
};

TEST_F(DefaultsTest, EveryKindOfModelLearns) {
  for (const char* layers : {"sigmoid:32", "2*relu:64", "tanh:32", "lstm:32/16", "blstm:32/16"}) {
    Initialize(layers);
    for (const std::string flags : {"", "--optimizer=sgd", "--momentum=0.9"}) {
      Succeed(Train(flags + " --max-iters=5"));
      EXPECT_LT(LossOf("out"), LossOf("init") - 0.01) << layers << " " << flags;
    }
  }
}

TEST_F(DefaultsTest, TheOptimizerAndRateSuitTheBatchesThatAreRun) {
  const auto choice = [&](std::string_view layers, std::string_view flags) {
    Initialize(layers);
    return Succeed(Train(flags)).err;
  };
  // 20 chunks of 150 frames are 1,000 steps at a third of the rate.
  EXPECT_THAT(choice("relu:32",
                     "--optimizer=sgd --batching=shuffled-chunks --num-streams=20 "
                     "--frame-subsampling-factor=3"),
              HasSubstr("--learn-rate=0.0005\n"));

  // CTC takes whole utterances, whatever the model. 20 of them count as 10,000 frames.
  Succeed("for u in $(seq -w 0 39); do echo u$u 1 2 3; done >d.ali");
  EXPECT_THAT(choice("sigmoid:32", "--objective-function=ctc"), HasSubstr("--optimizer=adamw"));
  for (const char* layers : {"sigmoid:32", "relu:32", "lstm:32/16"}) {
    EXPECT_THAT(choice(layers, "--objective-function=ctc --optimizer=sgd --num-streams=20"),
                HasSubstr("--learn-rate=5e-05\n"));
  }
}

TEST_F(DefaultsTest, KaldisNamesKeepKaldisRate) {
  Succeed(Train("--learn-rate=0.008", "expected"));
  Succeed(fmt::format("nnet-train-frmshuff --use-gpu=no {} init out", kData));
  EXPECT_LT(UpdateError(Path("init"), Path("expected"), Path("out")), 1e-5);
}

TEST_F(DefaultsTest, AModelThatTheLastStepRuinedIsNotWritten) {
  WriteFile("out", "old");
  // There is one step, so the loss that training sees is that of the first model.
  EXPECT_THAT(Failure(Train("--learn-rate=0.05 --minibatch-size=8000")),
              AllOf(HasSubstr("training diverged"), HasSubstr("after the last")));
  EXPECT_EQ(ReadFile("out"), "old");
}

TEST_F(DefaultsTest, EverySkipCountsAndNoValueMeansAnother) {
  WriteFile("out", "old");
  WriteCorpus(Path("d"), {50, 200, 200}, 13, 20);
  EXPECT_THAT(Failure(Train("--max-frames=100")), HasSubstr("2 of 3 utterances can't be used"));
  for (const char* flag : {"--minibatch-size=0", "--randomizer-size=0", "--num-streams=0",
                           "--batch-size=0", "--max-iters=0"})
    EXPECT_THAT(Failure(Train(flag)), HasSubstr("it can't be 0; 'auto' gives the default"));
  EXPECT_EQ(ReadFile("out"), "old");
}

TEST_F(DefaultsTest, MoreIterationsGoOnFromTheLast) {
  for (const std::string& flags : {std::string("--average-last=2 "), std::string(kHeldOut)}) {
    Succeed("rm -rf saved; " + Train(flags + "--max-iters=4", "expected"));
    Succeed(Train(flags + "--max-iters=2 --checkpoint-dir=saved"));
    EXPECT_THAT(Succeed(Train(flags + "--max-iters=4 --checkpoint-dir=saved")).err,
                AllOf(HasSubstr("Iteration 3: training"), Not(HasSubstr("Iteration 1: training"))));
    EXPECT_TRUE(ReadFile("out") == ReadFile("expected")) << flags;
  }
}

TEST_F(DefaultsTest, ButNotUnderACosineOrFromAnotherRun) {
  Succeed(Train("--lr-schedule=cosine --max-iters=2 --checkpoint-dir=saved"));
  EXPECT_THAT(Failure(Train("--lr-schedule=cosine --max-iters=3 --checkpoint-dir=saved")),
              HasSubstr("changes every rate of its schedule"));
  Succeed(Train("--max-iters=3", "expected"));
  EXPECT_THAT(Succeed(Train("--max-iters=3 --checkpoint-dir=new --continue-from=saved")).err,
              HasSubstr("Starting afresh"));
  EXPECT_TRUE(ReadFile("out") == ReadFile("expected"));
}

TEST_F(DefaultsTest, ARunThatWasCutOffIsContinuedInAnotherFolder) {
  Succeed(Train("--max-iters=3", "expected"));
  Failure(
      "nnet-train --use-gpu=no --max-iters=3 --checkpoint-dir=saved "
      "'ark:mkdir once && cat d.feats |' ark:d.ali init out");
  const std::string flags = "--max-iters=3 --continue-from=saved --checkpoint-dir=";
  EXPECT_THAT(Succeed(Train(flags + "mixed --precision=mixed")).err, HasSubstr("Starting afresh"));
  EXPECT_THAT(Succeed(Train(flags + "new")).err, HasSubstr("Resuming from"));
  EXPECT_TRUE(ReadFile("out") == ReadFile("expected"));
}

TEST_F(DefaultsTest, AQuietTrainerPrintsALineForEachIterationAndTheLastTable) {
  const std::string err =
      Succeed(Train(fmt::format("{}--max-iters=3 --quiet --log-file=log", kHeldOut))).err;
  EXPECT_THAT(err,
              testing::ContainsRegex(
                  "^(Iteration [123]: loss [0-9.]+ on train, [0-9.]+ on dev; [0-9,]+ frames/s\n){3}"
                  "Profile of iteration 3"));
  EXPECT_THAT(err, AllOf(HasSubstr("\ntotal "), Not(HasSubstr("LOG"))));
  EXPECT_THAT(ReadFile("log"), AllOf(HasSubstr("Profile of iteration 1"), HasSubstr("AvgLoss")));
}

TEST_F(DefaultsTest, TheVerdictNamesOverfitting) {
  const std::string command =
      Train(fmt::format("{}--lr-schedule=constant --max-iters=3", kHeldOut));
  EXPECT_THAT(Succeed(command).err, Not(HasSubstr("Overfitting")));
  Succeed("for u in u00 u01; do echo $u $(yes 3 | head -n 100); done >cv.ali; true");
  EXPECT_THAT(Succeed(command).err,
              HasSubstr("Overfitting: since iteration 1, the training loss fell"));
}

TEST_F(DefaultsTest, TheHalvingFactorAndHeldOutWeightsReachTheSchedule) {
  EXPECT_THAT(
      Succeed(Train(fmt::format("{}--learn-rate=0.001 --max-iters=3 --start-halving-impr=0.99 "
                                "--end-halving-impr=0 --halving-factor=0.1",
                                kHeldOut)))
          .err,
      HasSubstr("Iteration 3: training at a rate of 1e-05"));
  Succeed(
      "(echo u00 [ $(yes 1 | head -n 100) ]; echo u01 [ $(yes 0 | head -n 100) ]) >weights; true");
  const auto held_out_loss = [&](const std::string& flags) {
    return LastNumberAfter(Succeed(Train("--lr-schedule=constant " + flags)).err, "AvgLoss:");
  };
  WriteCorpus(Path("first"), {100}, 13, 20, 2);
  const double of_first = held_out_loss("--cv-features=ark:first.feats --cv-targets=ark:first.ali");
  EXPECT_NEAR(held_out_loss(fmt::format("{}--cv-frame-weights=ark:weights", kHeldOut)), of_first,
              1e-4);
  EXPECT_GT(std::abs(held_out_loss(std::string(kHeldOut)) - of_first), 1e-3);
}

TEST_F(DefaultsTest, AShellFromSrunIsOneProcess) {
  Succeed(Train("", "expected"));
  Succeed("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=16 SLURM_PTY_PORT=4000 " + Train(""));
  EXPECT_TRUE(ReadFile("out") == ReadFile("expected"));
}

TEST_F(DefaultsTest, PriorsAreNotTakenOffPosteriors) {
  WriteFile("out", "old");
  EXPECT_THAT(Failure("echo [ {1..20} ] >counts; nnet-forward --class-frame-counts=counts init "
                      "ark:d.feats ark:out"),
              HasSubstr("--no-softmax"));
  EXPECT_EQ(ReadFile("out"), "old");
}

TEST_F(DefaultsTest, ALongUtteranceRunsInChunks) {
  WriteCorpus(Path("long"), {30001}, 13, 20);
  Initialize("splice:2,relu:512,lstm:16");
  const auto peak = [&](std::string_view flags, std::string_view out) {
    Succeed(
        fmt::format("nnet-forward {} --profile-json=json init ark:long.feats ark:{}", flags, out));
    return LastNumberAfter(ReadFile("json"), "\"peak_device_bytes\":");
  };
  EXPECT_LT(peak("", "chunks"), peak("--chunk-size=0", "whole") / 5);
  EXPECT_LT(TableError(Path("chunks"), Path("whole")), 1e-5);

  Succeed("nnet-initialize net:13,splice:2,tanh:13 transform");
  Initialize("lstm:16");
  const std::string flags =
      "--feature-transform=transform --frame-subsampling-factor=3 --repeat-frames";
  EXPECT_LT(peak(flags, "chunks"), peak(flags + " --chunk-size=0", "whole") / 5);
  EXPECT_LT(TableError(Path("chunks"), Path("whole")), 1e-5);
}

}  // namespace
}  // namespace doppio
