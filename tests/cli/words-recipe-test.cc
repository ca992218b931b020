// The recipes from audio to words: one whole run of the template, and the steps around it.
#include <array>

#include "base/text.h"
#include "feat/test-audio.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// In this language each letter is a tone that rises, and a pause follows some words.
Vector Say(std::string_view sentence, int rate, int seed) {
  std::minstd_rand engine(seed);
  std::normal_distribution<float> noise(0, 100);
  Vector samples;
  double phase = 0;
  for (const char letter : fmt::format(" {} ", sentence)) {
    if (letter == ' ' && !samples.empty() && engine() % 2 == 0) continue;
    const int count = rate * static_cast<int>(8 + engine() % 6) / 100;
    for (int i = 0; i < count; ++i) {
      phase += 2 * std::numbers::pi * 200 * std::exp2(letter - 'a' + 0.5 * i / count) / rate;
      samples.push_back(std::round(noise(engine) + (letter == ' ' ? 0 : 8000 * std::sin(phase))));
    }
  }
  return samples;
}

class WordsRecipeTest : public SandboxTest {
 protected:
  static constexpr int kRate = 8000;

  /// One recording, with a segment of some 2.5 s for each utterance.
  void WriteCorpus(int utterances) const {
    constexpr std::array kWords = {"ab", "cad", "db", "bc"};
    std::minstd_rand engine(1);
    Vector recording;
    std::string text = "\xEF\xBB\xBF";
    std::string segments;
    for (int i = 0; i < utterances; ++i) {
      std::string sentence = i == 1 ? "dab" : "ab";
      for (int word = 0; word < 8; ++word) sentence += fmt::format(" {}", kWords[engine() % 4]);
      const double start = 1.0 * recording.size() / kRate;
      std::ranges::copy(Say(sentence, kRate, i + 1), std::back_inserter(recording));
      text += fmt::format("u{:02} {}\r\n", i, sentence);
      segments += fmt::format("u{:02} tape {} {}\n", i, start, 1.0 * recording.size() / kRate);
    }
    WriteFile("my corpus/the tape.wav", WavFormat{.rate = kRate}.File(recording));
    WriteFile("my corpus/wav.scp", "tape the tape.wav");
    WriteFile("my corpus/text", text);
    WriteFile("my corpus/segments", segments);
    WriteFile("my corpus/lexicon.txt", "ab A B\ncad C A D\ndb D B\nbc B C");
  }

  static std::string Recipe(std::string_view options = "") {
    return fmt::format(
        R"("$SOURCE/egs/template/run.sh" --corpus 'my corpus' --work 'my work' --rate 8000 {})",
        options);
  }
};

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
  EXPECT_THAT(again.out, HasSubstr("on test, adapted: 0.00% [ 0 / 45,"));

  WriteFile("new |", WavFormat{.rate = 22050}.File(Say("db cad ab bc bc db ab cad", 22050, 99)));
  const std::string transcribe =
      R"("$SOURCE/egs/steps/transcribe.sh" --ctm ctm my\ work/recogniser/dnn )";
  EXPECT_EQ(Succeed(transcribe + "'new |'").out, "db cad ab bc bc db ab cad\n");
  EXPECT_NEAR(ParseNumber<float>(Split(ReadFile("ctm"))[2]), 0.1, 0.05);  // the first pause
  EXPECT_THAT(Failure(transcribe + "ctm"), HasSubstr("utterance 1"));
  const std::string moved = R"("$SOURCE/egs/steps/transcribe.sh" moved 'new |')";
  EXPECT_THAT(Failure(moved), HasSubstr("moved is no recogniser"));
  EXPECT_EQ(Succeed(R"(cp -r my\ work/recogniser/dnn moved && )" + moved).out,
            "db cad ab bc bc db ab cad\n");
  EXPECT_EQ(ReadFile("moved/version"), "doppio-recogniser 1\n");
  EXPECT_THAT(Failure("rm moved/train.cmvn && " + moved), HasSubstr("moved has no train.cmvn"));
  WriteFile("moved/version", "doppio-recogniser 2\n");
  EXPECT_THAT(Failure(moved), HasSubstr("of version 2, but this release reads version 1"));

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
  EXPECT_FALSE(Exists("my work/exp/mono"));

  WriteFile("new", WavFormat{.rate = kRate}.File(Say("db cad ab bc bc db ab cad", kRate, 99)));
  EXPECT_EQ(Succeed(R"(egs/steps/transcribe.sh --ctm ctm my\ work/recogniser/ctc new)").out,
            "db cad ab bc bc db ab cad\n");
  // The network runs on one frame in three, but the times are still seconds.
  EXPECT_GT(ParseNumber<float>(Succeed("awk 'END { printf $3 }' ctm").out), 1.5);
}

TEST_F(WordsRecipeTest, NamesWhatIsWrongWithTheCorpus) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"sed -i 3d text", "text lacks utterances of segments: 1 in all, the first being 'u02'"},
      {"sed -i 3p text", "text repeats keys"},
      {"echo u77 >dev.list", "'u77', which is no utterance"},
      {"echo u01 | tee dev.list >test.list", "in dev and in test"},
      {"sed -i 's/^[a-z]*/\\U&/' lexicon.txt", "the same case"},
      {"sed -i '2,$s/ [a-z]*/&,/g' text", "80 differ only in case or punctuation"},
      {"sed -i '1s/ ab / ab(2) /' text", "has ab(2), which only a lexicon may"},
      {"iconv -f UTF-8 -t UTF-16 text >wide && mv wide text", "text is not text in UTF-8"},
      {R"(tr '\n' '\r' <text >mac && mv mac text)", "carriage return alone"},
      {"rm the*.wav", "the tape.wav"},
      {"rm text", "has wav.scp and text"},
  };
  for (const auto& [damage, message] : cases) {
    Succeed("rm -rf my*");
    WriteCorpus(10);
    Succeed("cd 'my corpus' && " + damage);
    EXPECT_THAT(Failure(Recipe()), HasSubstr(message)) << damage;
  }
  Succeed("rm -rf my*");
  WriteCorpus(10);
  EXPECT_THAT(Failure(Recipe("--rate 16000")), HasSubstr("run again with --rate 8000"));
  EXPECT_THAT(Failure(Recipe("--cmd nowhere.pl")), HasSubstr("can't run 'nowhere.pl'"));
}

TEST_F(WordsRecipeTest, TenSpeakersAreSplitWhole) {
  Succeed(R"(mkdir corpus && cd corpus && for u in {a..j}{1,2}; do
      echo $u $u.wav >>wav.scp; echo $u yes >>text; echo $u ${u:0:1} >>utt2spk; done)");
  EXPECT_EQ(Succeed(R"("$SOURCE/egs/template/local/split-data.sh" /"$PWD"/corpus data &&
                       cat data/{dev,test}/utt2spk && wc -l <data/train/wav.scp)")
                .out,
            "e1 e\ne2 e\nj1 j\nj2 j\n16\n");
  // With fewer speakers left, dev is of utterances.
  EXPECT_EQ(Succeed(R"(printf 'e1\ne2\n' >corpus/test.list &&
                       "$SOURCE/egs/template/local/split-data.sh" /"$PWD"/corpus data &&
                       cat data/{dev,test}/utt2spk)")
                .out,
            "c1 c\ni1 i\ne1 e\ne2 e\n");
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
