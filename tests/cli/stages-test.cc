// Recipes and steps lose no earlier work, whatever ends them.
#include "feat/test-audio.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::HasSubstr;

class StagesTest : public SandboxTest {
 protected:
  /// `bash recipe WORD` has two stages. The first runs $THEN after it has written its result.
  StagesTest() {
    WriteFile("recipe", R"(
        source "$SOURCE/egs/steps/common.sh"
        source "$steps/stages.sh"
        first() {
          [[ ! -d a/checkpoints ]] || echo resumed
          echo "${1%+}" >a/result
          eval "${THEN:-}"
        }
        enter_work_folder work
        run_stage 1 first a ${INPUT:-} -- first "$1"
        run_stage 2 second b a -- cp a/result b)");
  }

  std::string Entries() { return Succeed("ls work | xargs").out; }
};

TEST_F(StagesTest, ASecondRunIsKeptOut) {
  Succeed(R"(THEN='(cd ..; ! env -u THEN -u DOPPIO_LOCKS bash recipe two 2>err)' bash recipe one)");
  EXPECT_THAT(ReadFile("err"), HasSubstr("work is in use by recipe, process"));
  EXPECT_EQ(ReadFile("work/b/result"), "one\n");
  Succeed("bash recipe two");
  EXPECT_EQ(ReadFile("work/b/result"), "two\n");
}

TEST_F(StagesTest, AFailureLeavesTheOldResultAndTheNewCheckpoints) {
  Succeed("bash recipe one");
  Failure("THEN='mkdir a/checkpoints; false' bash recipe two");
  EXPECT_EQ(ReadFile("work/a/result"), "one\n");
  EXPECT_THAT(Succeed("bash recipe one").err, HasSubstr("first (already done)"));
  EXPECT_EQ(Succeed("bash recipe two").out, "resumed\n");
  EXPECT_EQ(ReadFile("work/b/result"), "two\n");
  EXPECT_EQ(Entries(), "a b\n");
}

TEST_F(StagesTest, SoDoesASignal) {
  Succeed("bash recipe one");
  for (const char* signal : {"KILL", "TERM"}) {
    EXPECT_GT(Shell(fmt::format("THEN='kill -{} $$; sleep 0.1' bash recipe two", signal)).status,
              128);
    EXPECT_THAT(Succeed("bash recipe one").err, HasSubstr("second (already done)"));
    EXPECT_EQ(ReadFile("work/a/result"), "one\n");
  }
}

TEST_F(StagesTest, AResultThatComesOutTheSameRedoesNothingLater) {
  Succeed("bash recipe one");
  EXPECT_THAT(Succeed("bash recipe one+").err,
              HasSubstr("Stage 1: first\nStage 2: second (already done)"));
}

TEST_F(StagesTest, AFolderThatIsALinkStaysOne) {
  Succeed("mkdir -p work disk/a && ln -s ../disk/a work/a && bash recipe one && bash recipe two");
  EXPECT_EQ(ReadFile("disk/a/result"), "two\n");
}

TEST_F(StagesTest, AnInputWithinTheFolderIsRefused) {
  Succeed("bash recipe one && echo mine >work/a/corpus");
  EXPECT_THAT(Failure("INPUT=$PWD/work/a/corpus bash recipe two"),
              HasSubstr("would destroy the input"));
  EXPECT_EQ(ReadFile("work/a/corpus"), "mine\n");
}

class StepsTest : public SandboxTest {
 protected:
  StepsTest() {
    WriteFile("a.wav", WavFormat{}.File(Voice(8000)));
    WriteFile("data/wav.scp", "a a.wav\nb a.wav\nc a.wav\n");
    WriteFile("data/utt2spk", "a 1\nb 01\nc 1\n");
    WriteFile("data/text", "a x\nb x\nc x\n");
    WriteFile("lang/lexicon.txt", "x X\n");
    Succeed("for u in a b c; do echo $u $(seq 48 | sed 's/.*/1/'); done >ali");
    Succeed(Step("make-fbank.sh data fbank"));
    Succeed(Step("train-nnet.sh softmax:2 fbank ali fbank ali nnet --max-iters=1"));
  }

  static std::string Step(std::string_view words) {
    return fmt::format(R"("$SOURCE"/egs/steps/{})", words);
  }
};

TEST_F(StepsTest, SpeakersAreListedWithTheirUtterances) {
  EXPECT_EQ(ReadFile("fbank/spk2utt"), "01 b\n1 a c\n");
}

TEST_F(StepsTest, AFeatureConfigMayHaveCommentsAndBeTheOutputsOwn) {
  WriteFile("fbank/fbank.conf", "--num-mel-bins=10 # few\r\n# --num-mel-bins=12\r\n");
  Succeed(Step("make-fbank.sh --fbank-config fbank/fbank.conf data fbank --use-energy"));
  EXPECT_EQ(Succeed("feat-to-dim scp:fbank/feats.scp -").out, "11\n");
}

TEST_F(StepsTest, AFailureOrAClashChangesNoResult) {
  const std::string list =
      "cksum a.wav ali {data,lang}/* fbank/{*.scp,*.ark,*.conf,utt*,text} nnet/f*";
  const std::string before = Succeed("cp -r data other && " + list).out;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"make-fbank.sh data fbank --num-mel-bin=9", "--num-mel-bin"},
      {"train-nnet.sh --context 2 softmax:2 fbank ali fbank ali nnet --precision=half", "half"},
      {"make-fbank.sh data data", "a folder of its own"},
      {"make-fbank.sh other data", "a folder of its own"},
      {"prepare-lang.sh lang/lexicon.txt lang data/text", "would destroy the input"},
      {"decode.sh nnet graph fbank data", "would overwrite the transcripts"},
      {"score-frames.sh nnet fbank ali ali", "would destroy the input"},
      {"../template/local/split-data.sh . .", "would destroy the input"},
  };
  Succeed("cp -r data train");
  for (const auto& [words, message] : cases) {
    EXPECT_THAT(Failure(Step(words)), HasSubstr(message)) << words;
    ASSERT_EQ(Succeed(list).out, before) << words;
  }
}

}  // namespace
}  // namespace doppio
