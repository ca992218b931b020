// What release 0.1.0 wrote must give the results that it gave. write-fixtures.sh made the files.
#include "base/text.h"
#include "support/matrices.h"
#include "support/sandbox.h"
#include "support/training-data.h"

namespace doppio {
namespace {

class ReleasedTest : public SandboxTest {
 protected:
  ReleasedTest() { Succeed(R"(cp -r "$SOURCE"/tests/released/{0.1.0/*,runs.txt} .)"); }

  /// Resumes the lines of runs.txt that have so many ranks.
  void ExpectToResume(std::string_view ranks, std::string_view launcher) {
    const std::string runs = ReadFile("runs.txt");
    for (const std::string_view line : Split(runs, "\n")) {
      const std::vector<std::string_view> fields = Split(line);
      if (fields[1] != ranks) continue;
      const std::string command = fmt::format(
          "cd training && {0} nnet-train --use-gpu=no --max-iters=3 {1} --checkpoint-dir={2} "
          "ark:feats ark:ali {2}.init {2}.resumed",
          launcher, line.substr(fields[3].data() - line.data()), fields[0]);
      EXPECT_THAT(Succeed(command).err, testing::ContainsRegex("Resuming from .*: iteration [12]"));
      const std::string stem = Path(fmt::format("training/{}", fields[0]));
      EXPECT_LT(UpdateError(stem + ".init", stem + ".final", stem + ".resumed"), 1e-4) << line;
    }
  }
};

TEST_F(ReleasedTest, ModelsGiveTheirOutputs) {
  for (const char* model : {"binary.nnet", "text.nnet"}) {
    Succeed(fmt::format("nnet-forward models/{} ark:models/ids ark:out", model));
    EXPECT_LT(TableError(Path("out"), Path("models/outputs")), 1e-5) << model;
  }
}

TEST_F(ReleasedTest, CheckpointsResumeToTheirModels) { ExpectToResume("1", ""); }

TEST_F(ReleasedTest, AndThoseOfSeveralRanks) {
  if (!HasMpi()) GTEST_SKIP() << "MPI is missing";
  ExpectToResume("2", MpiLauncher(2));
}

TEST_F(ReleasedTest, RecognisersGiveTheirWordsAndTimes) {
  for (const std::string model : {"dnn", "ctc"}) {
    const std::string transcribe =
        R"("$SOURCE/egs/steps/transcribe.sh" --ctm ctm )" + model + " speech.wav";
    EXPECT_EQ(Succeed(transcribe).out, ReadFile(model + ".txt"));
    EXPECT_EQ(ReadFile("ctm"), ReadFile(model + ".ctm"));

    // The HMMs have a phone whose accent is not composed, and still fit their lexicon.
    const std::string remake = fmt::format(
        "make-grammar --kind=loop lexicon.txt - | make-graph {0}/final.hmm lexicon.txt - "
        "{0}/graph.fst",
        model);
    EXPECT_EQ(Succeed(fmt::format("{} && {} | wc -w", remake, transcribe)).out,
              Succeed("wc -w <" + model + ".txt").out);
  }
}

TEST_F(ReleasedTest, AProfileGivesItsTables) {
  EXPECT_EQ(Succeed("nnet-report profile.jsonl").out, ReadFile("profile.txt"));
}

}  // namespace
}  // namespace doppio
