// The recipe for festvox-ru's timed labels, from its scorer and its label conversion up to whole
// runs.
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class FrameAccuracyTest : public SandboxTest {
 protected:
  /// Writes both tables as text and returns the command that scores them.
  std::string Command(std::string_view scores, std::string_view alignments,
                      std::string_view options = "") const {
    WriteFile("scores", scores);
    WriteFile("ali", alignments);
    return fmt::format("compute-frame-accuracy {} ark:- ark:ali <scores", options);
  }
};

TEST_F(FrameAccuracyTest, CountsFramesOverAllUtterances) {
  const std::string command =
      Command("a [ 0.1 0.9\n 0.8 0.2\n 0.3 0.7 ]\nb [ -inf -2 ]\n", "b 1\nunused 0\na 1 0 0\n");
  EXPECT_EQ(Succeed(command).out,
            "Frame accuracy 75.00% (3 of 4 frames; utterances: 2, trimmed: 0)\n");
}

TEST_F(FrameAccuracyTest, GivesATieToTheFirstColumn) {
  EXPECT_THAT(Succeed(Command("a [ 1 1\n 1 1\n 1 1 ]\n", "a 0 0 1\n")).out, HasSubstr("(2 of 3"));
}

TEST_F(FrameAccuracyTest, TrimsEitherSideWithinTheTolerance) {
  const std::string scores = "a [ 0 1 ]\nb [ 0 1\n 0 1 ]\n";
  const std::string alignments = "a 1 0 0\nb 1\n";
  EXPECT_THAT(Succeed(Command(scores, alignments, "--length-tolerance=3")).out,
              HasSubstr("2 of 2 frames; utterances: 2, trimmed: 2"));
  EXPECT_THAT(Failure(Command(scores, alignments, "--length-tolerance=2")),
              HasSubstr("utterance a: 1 frames of scores but 3 labels"));
  EXPECT_THAT(Succeed(Command(scores, "a 1\nb 1 1\n", "--length-tolerance=0")).out,
              HasSubstr("3 of 3 frames"));
}

TEST_F(FrameAccuracyTest, WarnsOfAlignmentsWithoutScores) {
  EXPECT_THAT(Succeed(Command("b [ 0 1 ]\n", "a 0\nb 1\nc 0\n")).err,
              HasSubstr("2 of the 3 alignments in ali got no scores, such as a"));
  EXPECT_THAT(Succeed(Command("b [ 0 1 ]\n", "b 1\n")).err, testing::Not(HasSubstr("WARNING")));
}

TEST_F(FrameAccuracyTest, NamesWhatIsWrongWithTheInput) {
  const std::string scores = "a [ 0 1\n 1 0 ]\n";
  EXPECT_THAT(Failure(Command(scores, "b 0 0\n")), HasSubstr("no alignment for utterance a"));
  EXPECT_THAT(Failure(Command(scores, "a 0 2\n")),
              HasSubstr("utterance a: frame 1 has the label 2 but scores for 0 to 1"));
  EXPECT_THAT(Failure(Command(scores, "a -1 0\n")), HasSubstr("frame 0 has the label -1"));
  EXPECT_THAT(Failure(Command("a [ 0 1\n nan 0 ]\n", "a 0 0\n")),
              HasSubstr("utterance a: frame 1, column 0 is NaN"));
  EXPECT_THAT(Failure(Command("", "a 0\n")), HasSubstr("no frames to score"));
}

class LabelTest : public SandboxTest {
 protected:
  /// Returns the command that turns the label file of utterance u into its targets.
  std::string Command(std::string_view labels, std::string_view lengths) const {
    WriteFile("lab/u.lab", labels);
    WriteFile("lengths", lengths);
    WriteFile("phones", "a 0\npau 1\n");
    return R"(awk -f "$SOURCE/egs/festvox-ru/local/lab-to-ctm.awk" lab/u.lab >ctm &&
              awk -f "$SOURCE/egs/steps/ctm-to-ali.awk" phones lengths ctm)";
  }
};

// Frame t has its centre at 12.5 + 10 t ms.
TEST_F(LabelTest, CutsSegmentsInThreeByTheFramesCentres) {
  EXPECT_EQ(Succeed(Command("#\n0.042 125 pau\n0.112 125 a\n", "u 10\n")).out,
            "u 3 4 5 0 0 0 1 1 2 2\n");
}

TEST_F(LabelTest, MergesRepeatedPausesButNoOtherPhone) {
  const std::string labels = "#\r\n0.042 125 a\r\n0.072 125 a\r\n0.102 125 pau\r\n0.132 125 pau";
  EXPECT_EQ(Succeed(Command(labels, "u 12\n")).out, "u 0 1 2 0 1 2 3 3 4 4 5 5\n");
}

TEST_F(LabelTest, GivesOneTargetForEachFrameWhereverTheLabelsEnd) {
  EXPECT_EQ(Succeed(Command("#\n0.042 125 a\n", "u 5\n")).out, "u 0 1 2 2 2\n");
  EXPECT_EQ(Succeed(Command("#\n0.042 125 a\n", "u 2\n")).out, "u 0 1\n");
}

TEST_F(LabelTest, NamesWhatIsWrongWithTheLabels) {
  EXPECT_THAT(Failure(Command("#\n0,042 125 a\n", "u 3\n")),
              AllOf(HasSubstr("u.lab, line 2"), HasSubstr("0,042")));
  EXPECT_THAT(Failure(Command("#\n0.5 125 a\n0.4 125 a\n", "u 40\n")), HasSubstr("goes back"));
  EXPECT_THAT(Failure(Command("#\n0.042 125 b\n", "u 3\n")), HasSubstr("'b' is not in phones"));
  EXPECT_THAT(Failure(Command("#\n0.042 125 a\n", "u 100\n")), HasSubstr("of u end at 0.042 s"));
  EXPECT_THAT(Failure(Command("#\n0.042 125 a\n", "u 3\nv 3\n")), HasSubstr("no labels for v"));
}

constexpr int kSampleRate = 16000;

std::string LittleEndian(uint32_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> (8 * i));
  return text;
}

/// A WAV file around mono 16-bit samples.
std::string WavFile(const std::string& samples) {
  return "RIFF" + LittleEndian(36 + samples.size(), 4) + "WAVEfmt " + LittleEndian(16, 4) +
         LittleEndian(1, 2) + LittleEndian(1, 2) + LittleEndian(kSampleRate, 4) +
         LittleEndian(2 * kSampleRate, 4) + LittleEndian(2, 2) + LittleEndian(16, 2) + "data" +
         LittleEndian(samples.size(), 4) + samples;
}

// Both folders have a space in their names.
class RecipeTest : public SandboxTest {
 protected:
  /// Three seconds of "speech" in which each of four phones is a tone that rises.
  void WriteUtterance(int number) const {
    constexpr std::array kPhones = {"a", "b", "c", "d"};
    constexpr int kSegments = 30;
    constexpr int kSegmentSamples = kSampleRate / 10;
    std::minstd_rand engine(number);
    std::string labels = "#\n";
    std::string samples;
    double phase = 0;
    for (int segment = 1; segment <= kSegments; ++segment) {
      const size_t phone = engine() % kPhones.size();
      labels += fmt::format("{:.1f} 125 {}\n", 0.1 * segment, kPhones[phone]);
      for (int i = 0; i < kSegmentSamples; ++i) {
        const double hertz = 300 * std::exp2(phone + 0.5 * i / kSegmentSamples);
        phase += 2 * std::numbers::pi * hertz / kSampleRate;
        samples += LittleEndian(static_cast<int>(8000 * std::sin(phase)), 2);
      }
    }
    WriteFile(fmt::format("the corpus/voice/lab/ru_{:04}.lab", number), labels);
    WriteFile(fmt::format("the corpus/voice/wav/ru_{:04}.wav", number), WavFile(samples));
  }

  void WriteCorpus(int utterances) const {
    for (int number = 1; number <= utterances; ++number) WriteUtterance(number);
  }

  static std::string Command(std::string_view options = "") {
    return fmt::format(
        R"("$SOURCE/egs/festvox-ru/timed-labels.sh" --corpus 'the corpus' --work 'the work' {})",
        options);
  }

  /// Runs the recipe and returns the numbers of the stages that it did not skip.
  std::vector<int> StagesRun(std::string_view options = "") const {
    const CommandResult result = Succeed(Command(options));
    EXPECT_THAT(result.out, HasSubstr("test: Frame accuracy"));
    std::vector<int> stages;
    for (const std::string_view line : Split(result.err, "\n")) {
      if (line.starts_with("Stage ") && !line.ends_with("(already done)")) {
        stages.push_back(ParseNumber<int>(Split(line, " :")[1]));
      }
    }
    return stages;
  }
};

TEST_F(RecipeTest, SplitsTheUtterancesThatHaveAudioAndLabels) {
  for (const int number : {1, 2, 3, 8, 199, 201, 205, 210}) WriteUtterance(number);
  Succeed(
      "cd 'the corpus/voice' && rm wav/ru_0002.wav lab/ru_0003.lab &&"
      "mv wav/ru_0008.wav wav/ru_0008.flac");
  const auto split = [&](std::string_view options) {
    return Succeed(fmt::format(R"("$SOURCE/egs/festvox-ru/local/prepare-data.sh" {} \
                                  'the corpus/voice' data && cut -d ' ' -f 1 data/*/text | xargs)",
                               options))
        .out;
  };
  // Dev, test and train.
  EXPECT_EQ(split(""), "ru_0205 ru_0210 ru_0001 ru_0008 ru_0199 ru_0201\n");
  EXPECT_EQ(split("--quick"), "ru_0205 ru_0210 ru_0001 ru_0008 ru_0199\n");
  EXPECT_THAT(ReadFile("data/train/wav.scp"),
              HasSubstr("ru_0008 the corpus/voice/wav/ru_0008.flac"));
}

TEST_F(RecipeTest, LearnsFromAudioAndRepeatsItself) {
  WriteCorpus(40);
  const CommandResult first = Succeed(Command());
  ASSERT_THAT(first.out, ContainsRegex("test: Frame accuracy [0-9.]+% .* of 1192 frames"));
  // Guessing among the 12 targets gets 8% right.
  const std::string score = ReadFile("the work/scores/dnn/test");
  EXPECT_GT(ParseNumber<float>(Split(score, " %")[2]), 25);
  EXPECT_THAT(first.err, AllOf(HasSubstr("Iteration 2: loss"), HasSubstr("Profile of iteration")));
  EXPECT_THAT(first.err, testing::Not(HasSubstr("Profile of iteration 2:")));
  EXPECT_THAT(ReadFile("the work/exp/dnn/train.log"), HasSubstr("Profile of iteration 1"));

  const std::string model = ReadFile("the work/exp/dnn/final.nnet");
  EXPECT_THAT(StagesRun("--fresh"), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_TRUE(ReadFile("the work/exp/dnn/final.nnet") == model);
}

TEST_F(RecipeTest, RedoesOnlyWhatIsAskedForOrOutOfDate) {
  WriteCorpus(10);
  EXPECT_THAT(StagesRun(), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(StagesRun(), IsEmpty());
  EXPECT_THAT(StagesRun("--stage 5"), ElementsAre(5));
  Succeed("rm -r 'the work/targets'");
  EXPECT_THAT(StagesRun(), ElementsAre(3));
  EXPECT_THAT(StagesRun("--seed=1"), ElementsAre(4, 5));
  WriteUtterance(11);
  EXPECT_THAT(StagesRun("--seed=1"), ElementsAre(1, 2, 3, 4, 5));
}

TEST_F(RecipeTest, ARerunWithABadOptionLosesNothing) {
  WriteCorpus(10);
  Succeed(Command());
  const std::string list = "cd 'the work' && find exp/dnn scores -type f | sort | xargs cksum";
  const std::string before = Succeed(list).out;
  EXPECT_THAT(Failure(Command("--precision nonsense")),
              AllOf(HasSubstr("nonsense"), HasSubstr("is as it was before")));
  EXPECT_EQ(Succeed(list).out, before);
  EXPECT_THAT(StagesRun(), IsEmpty());
  // Nor do other jobs, or another place for the scripts.
  Failure("DOPPIO_JOBS=3 " + Command("--fresh --precision nonsense"));
  EXPECT_THAT(Succeed(R"(cp -r "$SOURCE/egs" . && SOURCE=. && )" + Command()).err,
              HasSubstr("training (already done)"));
}

TEST_F(RecipeTest, MoreIterationsGoOnFromTheLast) {
  WriteCorpus(10);
  const auto run = [&](int iterations) {
    return Succeed(fmt::format(R"(cp -r "$SOURCE/egs" . && SOURCE=. &&
        sed -i s/--max-iters=20/--max-iters={}/ egs/festvox-ru/timed-labels.sh && {})",
                               iterations, Command()))
        .err;
  };
  run(4);
  const std::string expected = ReadFile("the work/exp/dnn/final.nnet");
  EXPECT_THAT(run(2), HasSubstr("Iteration 1:"));
  EXPECT_THAT(run(4), AllOf(HasSubstr("Iteration 3:"), testing::Not(HasSubstr("Iteration 1:"))));
  EXPECT_TRUE(ReadFile("the work/exp/dnn/final.nnet") == expected);
}

TEST_F(RecipeTest, TrainingThatWasCutOffResumes) {
  WriteCorpus(10);
  // Its nnet-train fails once, when all but the model is written.
  Succeed("mkdir bin && ln -s \"$DOPPIO_BIN\"/* bin && rm bin/nnet-train");
  WriteFile("bin/nnet-train", Succeed("echo '#!/bin/bash'; echo \"$DOPPIO_BIN\"/nnet-train "
                                      "'\"$@\" && ! mkdir failed'")
                                  .out);
  const std::string command = "chmod +x bin/nnet-train; export DOPPIO_BIN=$PWD/bin; " + Command();
  Failure(command);
  Failure(Command("--precision nonsense"));
  EXPECT_THAT(Succeed(command).err, HasSubstr("Resuming from"));
  EXPECT_THAT(ReadFile("the work/exp/dnn/train.log"), HasSubstr("Profile of iteration 1"));
  EXPECT_FALSE(Exists("the work/exp/dnn/checkpoints"));
}

TEST_F(RecipeTest, ShowsTheErrorOfAStepThatWritesToALog) {
  WriteCorpus(10);
  WriteFile("the corpus/voice/wav/ru_0002.wav", "no audio");
  EXPECT_THAT(Failure("DOPPIO_JOBS=2 " + Command()),
              AllOf(HasSubstr("ru_0002"), HasSubstr("make-fbank.log"), HasSubstr("job 1 of 2")));
}

TEST_F(RecipeTest, LeavesAFolderThatItDidNotMake) {
  WriteCorpus(10);
  WriteFile("the work/data/notes", "mine");
  EXPECT_THAT(Failure(Command()), HasSubstr("was not made by this recipe"));
  EXPECT_EQ(ReadFile("the work/data/notes"), "mine");
}

TEST_F(RecipeTest, ExplainsItsOptions) {
  EXPECT_THAT(Succeed(Command("--help")).out, HasSubstr("--stage N"));
  EXPECT_THAT(Failure(Command("--quik")), HasSubstr("unknown option --quik"));
  EXPECT_THAT(Failure(Command("--seed")), HasSubstr("--seed needs a value"));
  EXPECT_THAT(Failure(Command("--stage 9")), HasSubstr("--stage must be 0 to 5"));
  EXPECT_THAT(Failure(Command("--model gru")), HasSubstr("unknown model 'gru'"));
  WriteFile("the corpus/README", "");
  EXPECT_THAT(Failure(Command()), HasSubstr("has wav and lab"));
}

}  // namespace
}  // namespace doppio
