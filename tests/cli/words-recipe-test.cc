// The recipes from audio to words: one whole run of the template, and the steps around it.

#include "base/text.h"
#include "cli/tone-corpus.h"
#include "support/matrices.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using WordsRecipeTest = ToneCorpusTest;

TEST_F(WordsRecipeTest, LearnsWordsFromTranscriptsAlone) {
  WriteCorpus(50);
  // A launcher with run.pl's arguments, after an option of its own.
  WriteFile("launch", R"(#!/bin/bash
      for job in $(seq "${2#JOB=1:}"); do
        echo "$job" >>launched
        "${@:4:2}" "$job" &>"${3/JOB/$job}"
      done)");
  const CommandResult result =
      Succeed("chmod +x launch && " + Recipe("--jobs 2 --cmd './launch -x'"));
  EXPECT_THAT(result.out, HasSubstr("Word error rate on test: 0.00% [ 0 / 45,"));
  EXPECT_THAT(result.err, HasSubstr("1 of the 450 spoken words are not in data/lexicon.txt"));
  EXPECT_EQ(ReadFile("my work/lang/missing-words.txt"), "1 dab\n");
  EXPECT_THAT(ReadFile("my work/launched"), testing::StartsWith("1\n2\n"));
  const CommandResult again = Succeed(Recipe("--jobs 1 --adapt 1"));
  EXPECT_THAT(again.err, HasSubstr("Stage 8: decoding (already done)"));
  EXPECT_THAT(again.err, testing::ContainsRegex("Warnings:\n.*1 of the 450 spoken words"));
  EXPECT_THAT(again.out, HasSubstr("on test, adapted: 0.00% [ 0 / 45,"));

  WriteFile("new |", WavFormat{.rate = 22050}.File(Say("db cad ab bc bc db ab cad", 22050, 99)));
  const std::string transcribe =
      R"("$SOURCE/egs/steps/transcribe.sh" --ctm ctm my\ work/recogniser/dnn )";
  EXPECT_EQ(Succeed(transcribe + "'new |'").out, "db cad ab bc bc db ab cad\n");
  EXPECT_NEAR(ParseNumber<float>(Split(ReadFile("ctm"))[2]), 0.1, 0.05);  // the first pause
  EXPECT_THAT(Failure(transcribe + "launch"), HasSubstr("utterance 1"));
  EXPECT_THAT(Failure("cp new* ctm && " + transcribe + "ctm"),
              HasSubstr("would destroy the input"));
  EXPECT_TRUE(ReadFile("ctm") == ReadFile("new |"));
  Vector on_the_right;
  for (const float sample : Say("db cad ab bc bc db ab cad", kRate, 99))
    on_the_right.insert(on_the_right.end(), {0, sample});
  WriteFile("stereo", WavFormat{.rate = kRate, .channels = 2}.File(on_the_right));
  EXPECT_EQ(Succeed(transcribe + "stereo").out, "db cad ab bc bc db ab cad\n");
  const std::string moved = R"("$SOURCE/egs/steps/transcribe.sh" moved 'new |')";
  EXPECT_THAT(Failure(moved), HasSubstr("moved is no recogniser"));
  EXPECT_EQ(Succeed(R"(cp -r my\ work/recogniser/dnn moved && )" + moved).out,
            "db cad ab bc bc db ab cad\n");
  EXPECT_EQ(ReadFile("moved/version"), "doppio-recogniser 2\n");
  EXPECT_THAT(Failure("rm moved/final.conf && " + moved), HasSubstr("moved has no final.conf"));
  EXPECT_THAT(Failure("rm moved/train.cmvn && " + moved), HasSubstr("moved has no train.cmvn"));
  WriteFile("moved/version", "doppio-recogniser 3\n");
  EXPECT_THAT(Failure(moved), HasSubstr("of version 3, but this release reads up to version 2"));

  // One utterance of five is too short, and has a job to itself.
  const std::string align = R"(cd my\ work && mkdir -p long && cp data-fbank/dev/* long;
      sed -i '1s/$/ cad cad cad cad cad cad cad cad cad cad/; 1s/ .*/&&&/' long/text &&
      DOPPIO_JOBS=5 "$SOURCE/egs/steps/align.sh" )";
  const std::string files = " exp/mono lang/lexicon.txt long long/ali";
  EXPECT_THAT(Succeed(align + "--max-skipped 0.2" + files).err, HasSubstr("Skipped u04"));
  EXPECT_THAT(Failure(align + files), HasSubstr("1 of the 5 utterances"));

  // The features are redone for other audio.
  WriteFile("my corpus/the tape.wav", "noise");
  EXPECT_THAT(Failure(Recipe()),
              AllOf(HasSubstr("Stage 2: lexicon (already done)"), HasSubstr("the tape.wav")));
}

TEST_F(WordsRecipeTest, LearnsWordsByCtcWithoutAlignments) {
  WriteCorpus(50);
  // A copy of the template with a small network, as the docs describe.
  Succeed(R"(cp -r "$SOURCE/egs" . && sed -i '$i layers=blstm:24 speeds=1
      $i train_options+=(--learn-rate=0.01 --warmup-steps=0 --num-streams=2 --max-iters=20)
      ' egs/template/run.sh)");
  EXPECT_THAT(Succeed("SOURCE=. && " + Recipe("--model ctc --adapt 1")).out,
              AllOf(HasSubstr("on test: 0.00% [ 0 / 45,"), HasSubstr("on test, adapted: 0.00%")));
  EXPECT_FALSE(Exists("my work/exp/tied"));

  WriteFile("new", WavFormat{.rate = kRate}.File(Say("db cad ab bc bc db ab cad", kRate, 99)));
  EXPECT_EQ(Succeed(R"(egs/steps/transcribe.sh --ctm ctm my\ work/recogniser/ctc new)").out,
            "db cad ab bc bc db ab cad\n");
  // The network runs on one frame in three, but the times are still seconds.
  EXPECT_GT(ParseNumber<float>(Succeed("awk 'END { printf $3 }' ctm").out), 1.5);
}

TEST_F(WordsRecipeTest, AWordIsAddedToTheLanguageModelWithoutTrainingAgain) {
  WriteCorpus(50);
  Succeed("cd my* && grep -v ^db lexicon.txt | make-grammar --kind=loop - '| gzip >lm.arpa.gz'");
  EXPECT_THAT(Succeed(SmallRecipe()).err,
              HasSubstr("1 word(s) of data/lexicon.txt are not in data/lm.arpa"));
  EXPECT_THAT(ReadFile("my work/lang/missing-in-lm.txt"), testing::EndsWith(" db\n"));
  WriteFile("my corpus/add-words.txt", "db\n");
  const CommandResult result = Succeed(SmallRecipe());
  EXPECT_THAT(result.err,
              AllOf(HasSubstr("features (already done)"), HasSubstr("training (already done)")));
  EXPECT_THAT(result.out, HasSubstr("on test: 0.00%"));

  // At so high a penalty words are lost, so the sweep goes on below it.
  Succeed(R"(cd my\ work && "$SOURCE/egs/steps/decode.sh" --scales 0.15 --penalties '40 60' \
             recogniser/dnn graph/graph.fst data-fbank/dev wide)");
  EXPECT_THAT(ReadFile("my work/wide/sweep.txt"), HasSubstr("penalty20 "));
  EXPECT_THAT(ReadFile("my work/wide/result"), testing::StartsWith("%WER 0.00"));
}

TEST_F(WordsRecipeTest, AChangedLexiconTrainsAgainOnlyForANewPhone) {
  WriteCorpus(50);
  Succeed(SmallRecipe());
  // The transcripts' one missing word comes, so the phone SPN goes.
  Succeed(R"(printf '\ndab D A B\ncab C A B\n' >>my\ corpus/lexicon.txt)");
  EXPECT_THAT(Succeed(SmallRecipe()).err,
              AllOf(HasSubstr("training (already done)"), HasSubstr("Stage 7: graph\n"),
                    HasSubstr("--stage 4 would train with the new one"),
                    testing::ContainsRegex("\n6 training +[0-9.]+ +[0-9.]+%\n7 graph ")));
  EXPECT_THAT(ReadFile("my work/recogniser/dnn/test/words.txt"), HasSubstr("\ncab "));

  Succeed(R"(echo 'be B E' >>my\ corpus/lexicon.txt)");
  EXPECT_THAT(Succeed(SmallRecipe()).err,
              AllOf(HasSubstr("training starts again: E\n"), HasSubstr("Stage 6: training\n")));
}

TEST_F(WordsRecipeTest, ALargerLanguageModelTellsHomophonesApart) {
  WriteCorpus(50);
  // The first model prefers a word that is never meant.
  Succeed(R"(cd my* && echo $'\ndeebee D B' >>lexicon.txt &&
      sed 's/^[^ ]*//' text | make-grammar lexicon.txt - '| gzip >large.arpa.gz' &&
      sed 's/^[^ ]*//; 1~3! s/ db/ deebee/g' text | make-grammar lexicon.txt - lm.arpa)");
  EXPECT_THAT(Succeed(SmallRecipe()).out, AllOf(testing::Not(HasSubstr("on test: 0.00%")),
                                                HasSubstr("on test, rescored: 0.00%")));
  EXPECT_THAT(ReadFile("my work/rescored/dnn/test/words.ctm"), HasSubstr(" db\n"));
  EXPECT_THAT(
      Failure("sed 9q my\\ corpus/lm.arpa | gzip >my\\ corpus/large.arpa.gz && " + SmallRecipe()),
      AllOf(HasSubstr("data/large.arpa"), testing::Not(HasSubstr("Stage 3"))));
}

TEST_F(WordsRecipeTest, AnArchiveIsUnpackedOrItsFailureExplained) {
  if (Shell("command -v curl").status != 0) GTEST_SKIP() << "there is no curl";
  WriteFile("top/wav/a", "audio");
  const std::string download = R"("$SOURCE/egs/steps/download-archive.sh" "file://$PWD/c.tgz" out)";
  EXPECT_THAT(Failure(download), AllOf(HasSubstr("the download failed"), HasSubstr("--corpus")));
  Succeed("tar -czf c.tgz top && " + download);
  EXPECT_EQ(ReadFile("out/top/wav/a"), "audio");
}

}  // namespace
}  // namespace doppio
