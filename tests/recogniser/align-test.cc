// align-audio.
#include <nlohmann/json.hpp>

#include "recogniser/align/typed-words.h"
#include "recogniser/tone-recogniser.h"

namespace doppio {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

using TypedWordsTest = SandboxTest;

TEST_F(TypedWordsTest, FindsWordsWhateverTheirCaseAndPunctuation) {
  const Lexicon lexicon(
      WriteFile("lexicon", "DON'T a\nWELL b\nUS c\nus d\nMR. e\nSO-SO f\nÉTÉ g\n"));
  std::string found;
  for (const TypedWord& word : WordMatcher(lexicon).Read(
           WriteFile("text", "“Don’t,” — us US\r\nMr. (so-so) well—été… 3.5 well-met")))
    found += fmt::format("{}={} ", word.text, word.entry ? lexicon.words()[*word.entry] : "");
  EXPECT_EQ(
      found,
      "“Don’t,”=DON'T us=us US=US Mr.=MR. (so-so)=SO-SO well—=WELL été…=ÉTÉ 3.5= well-=WELL met= ");
}

class AlignTest : public ToneRecogniserTest {
 protected:
  json Align(std::string_view text) {
    Save("audio.wav");
    WriteFile("text", text);
    log_ = Succeed("align-audio tdnnf audio.wav text out.json").err;
    return json::parse(ReadFile("out.json"));
  }

  std::string RandomSentence(int words) {
    constexpr std::array kWords = {"ab ", "cad ", "db ", "bc "};
    std::string sentence;
    while (words-- > 0) sentence += kWords[engine_() % kWords.size()];
    return sentence;
  }

  std::minstd_rand engine_;
  std::string log_;
};

TEST_F(AlignTest, PhonesHaveTheTimesOfTheirTones) {
  // Say() makes tones of random lengths, so these are made here.
  AddPause(1);
  std::vector<double> starts;
  for (const auto& [letter, length] :
       {std::pair('c', 0.09), {'a', 0.13}, {'d', 0.1}, {'b', 0.12}, {'c', 0.08}}) {
    const size_t first = audio_.size();
    starts.push_back(seconds());
    AddPause(length);
    double phase = 0;
    for (size_t i = first; i < audio_.size(); ++i) {
      phase += 2 * std::numbers::pi * 200 *
               std::exp2(letter - 'a' + 0.5 * (i - first) / (audio_.size() - first)) / kRate;
      audio_[i] += static_cast<float>(8000 * std::sin(phase));
    }
  }
  AddPause(1);
  const json alignment = Align("Cad, BC!");
  std::string names;
  for (size_t i = 0; const json& word : alignment["words"]) {
    EXPECT_GT(word["score"], 0.7);
    for (const json& phone : word["phones"]) {
      names += phone["phone"];
      EXPECT_NEAR(phone["start"], starts.at(i++), 0.03);  // about a frame's window
    }
  }
  EXPECT_EQ(names, "CADBC");
  EXPECT_EQ(Succeed("align-audio --ctm-phones tdnnf audio.wav text out.ctm && cut -d ' ' -f 1,5 "
                    "out.ctm | xargs")
                .out,
            "audio C audio A audio D audio B audio C\n");
}

TEST_F(AlignTest, ALongRecordingSurvivesWhatItsTranscriptLeavesOutAndAdds) {
  std::string text;
  std::vector<std::pair<double, double>> spans;  // of each word's sentence
  double left_out = 0;
  for (int i = 0; i < 30; ++i) {
    std::string sentence = RandomSentence(8);
    const bool is_left_out = i >= 10 && i < 16;
    if (is_left_out) sentence = "dcba dcba acbd acbd dcba";
    const double start = Add(sentence);
    if (is_left_out) left_out += seconds() - start;
    if (!is_left_out) {
      text += i == 5 ? "Mystery " + sentence.substr(sentence.find(' ')) : sentence;
      spans.resize(spans.size() + 8, {start, seconds()});
    }
    AddPause(1, i % 2 * 100.0F);
  }
  for (int i = 0; i < 40; ++i) text += "cad ";
  const json alignment = Align(text);
  const json& words = alignment["words"];
  ASSERT_EQ(words.size(), spans.size() + 40);
  int misplaced = 0;
  for (size_t w = 0; w < spans.size(); ++w)
    misplaced +=
        words[w]["start"] < spans[w].first - 0.05 || words[w]["end"] > spans[w].second + 0.05 ? 1
                                                                                              : 0;
  EXPECT_LE(misplaced, 3);  // with four words, one beside a gap may well fit within it
  EXPECT_EQ(words[40]["in_lexicon"], false);
  EXPECT_TRUE(words.back()["start"].is_null());
  double found = 0;
  for (const json& stretch : alignment["left_out"])
    found += stretch["end"].get<double>() - stretch["start"].get<double>();
  EXPECT_NEAR(found, left_out, 0.3 * left_out);
  EXPECT_THAT(log_, AllOf(HasSubstr("were not spoken"), HasSubstr("no phones: Mystery")));
}

TEST_F(AlignTest, AFolderListsItsWrongTranscripts) {
  for (const char* name : {"anna/1.wav", "anna/2.WAV", "ben/1.wav", "alone.wav"}) {
    Add("ab cad ab cad");
    Save(fmt::format("corpus/{}", name));
  }
  WriteFile("corpus/anna/1.lab", "ab cad ab cad");
  WriteFile("corpus/anna/2.txt", "db db bc db bc");
  WriteFile("corpus/ben/1.lab",
            "\xEF\xBB\xBF"
            "Ab cad,\r\nab cad.\r\n");
  const CommandResult result = Succeed("align-audio tdnnf corpus out");
  EXPECT_THAT(result.out, testing::MatchesRegex("0\\.[0-9]{3}\tcorpus/anna/2.txt\n"));
  EXPECT_THAT(result.err, HasSubstr("corpus/alone.wav has no transcript"));
  EXPECT_EQ(Succeed("cd out && find . -type f | sort | xargs && wc -l <scores.tsv").out,
            "./anna/1.TextGrid ./anna/2.TextGrid ./ben/1.TextGrid ./scores.tsv\n3\n");
  EXPECT_THAT(Failure("align-audio tdnnf corpus out"), HasSubstr("give --overwrite"));
  EXPECT_EQ(
      Succeed("align-audio --overwrite --min-score=0 --num-threads=1 tdnnf corpus corpus out").out,
      "");

  WriteFile("nonsense", "foo bar cad qux");
  EXPECT_THAT(Succeed("align-audio tdnnf corpus/ben/1.wav nonsense nonsense.ctm").out,
              HasSubstr("\tnonsense\n"));

  WriteFile("corpus/alone.lab", RandomSentence(60));
  const CommandResult crowded = Shell("align-audio --format=json tdnnf corpus out");
  EXPECT_THAT(crowded.out, HasSubstr("0.000\tcorpus/alone.lab\n"));
  EXPECT_THAT(crowded.err, HasSubstr("corpus/alone.wav has too little speech"));
  EXPECT_NE(crowded.status, 0);
  EXPECT_TRUE(Exists("out/ben/1.json"));
  EXPECT_THAT(Failure("cp corpus/alone.{lab,txt} && align-audio tdnnf corpus other"),
              HasSubstr("have one name"));
  EXPECT_THAT(Failure("rm corpus/alone.txt && echo ab | iconv -t UTF-16 >corpus/alone.lab && "
                      "align-audio tdnnf corpus other"),
              HasSubstr("in UTF-16; convert the file"));
}

TEST_F(AlignTest, ARecordingThatMustBeConvertedFailsTheRunUntilItIs) {
  Add("ab cad");
  Save("corpus/first.wav");
  for (const char* name : {"first", "phone.1"})
    WriteFile(fmt::format("corpus/{}.txt", name), "ab cad");
  WriteFile("corpus/phone.1.M4A", "....ftypM4A and what follows");
  EXPECT_THAT(Failure("align-audio tdnnf corpus out"),
              AllOf(HasSubstr("corpus/phone.1.M4A"), HasSubstr("ffmpeg"), HasSubstr("1 of the 2")));
  Succeed("cp corpus/{first,phone.1}.wav && cp corpus/phone.1.{M4A,mp4}");
  Succeed("align-audio --skip-existing tdnnf corpus out");
  EXPECT_EQ(ReadFile("out/phone.1.TextGrid"), ReadFile("out/first.TextGrid"));
}

TEST_F(AlignTest, AResumedFolderKeepsItsAlignmentsAndScoresTheTranscriptsAsTheyAreNow) {
  for (const char* name : {"1", "2", "3"}) {
    Add("ab cad ab cad");
    Save(fmt::format("corpus/{}.wav", name));
    WriteFile(fmt::format("corpus/{}.lab", name), "ab cad ab cad");
  }
  WriteFile("corpus/1.lab", "db db bc db bc");
  const std::string doubtful = Succeed("align-audio tdnnf corpus whole").out;
  EXPECT_THAT(doubtful, HasSubstr("corpus/1.lab"));

  // As if it was cut off after the second alignment.
  WriteFile("out/1.TextGrid", "corrected\n");
  WriteFile("out/2.TextGrid", "corrected\n");
  EXPECT_EQ(Succeed("align-audio --skip-existing --num-threads=0 tdnnf corpus out").out, doubtful);
  EXPECT_EQ(Succeed("cat out/[12].TextGrid").out, "corrected\ncorrected\n");
  EXPECT_EQ(ReadFile("out/3.TextGrid"), ReadFile("whole/3.TextGrid"));
  EXPECT_EQ(ReadFile("out/scores.tsv"), ReadFile("whole/scores.tsv"));

  WriteFile("corpus/1.lab", "ab cad ab cad");
  const CommandResult resumed =
      Succeed("touch -d yesterday corpus/1.lab && align-audio --skip-existing tdnnf corpus out");
  EXPECT_EQ(resumed.out, "");
  EXPECT_THAT(resumed.err, HasSubstr("out/1.TextGrid was kept, but is not what corpus/1.lab"));
  EXPECT_THAT(resumed.err, testing::Not(HasSubstr("3.TextGrid")));
  EXPECT_EQ(ReadFile("out/1.TextGrid"), "corrected\n");
  Succeed("align-audio --overwrite tdnnf corpus whole");
  EXPECT_EQ(ReadFile("out/scores.tsv"), ReadFile("whole/scores.tsv"));
}

TEST_F(AlignTest, PraatReadsTheTextGridOfAnOldRecogniser) {
  WriteFile("text", "\"Two\" <b>café</b> four.");
  EXPECT_THAT(Failure("align-audio old speech.wav text out.TextGrid"), HasSubstr("--lexicon"));
  const std::string align = "align-audio --lexicon=lexicon.txt old speech.wav text ";
  EXPECT_THAT(Failure(align + "out.txt"), HasSubstr("textgrid"));
  EXPECT_THAT(Failure("ln text text.json && align-audio --overwrite --lexicon=lexicon.txt old "
                      "speech.wav text text.json"),
              HasSubstr("is an input"));
  Succeed(align + "out.TextGrid");
  EXPECT_THAT(Failure(align + "out.TextGrid"), HasSubstr("give --overwrite"));
  EXPECT_THAT(ReadFile("out.TextGrid"), HasSubstr("text = \"\"\"Two\"\"\"\n"));

  if (Shell("command -v praat").status != 0) GTEST_SKIP() << "there is no Praat";
  WriteFile("list.praat", R"(Read from file: "out.TextGrid"
      for tier to 2
        count = Get number of intervals: tier
        for i to count
          label$ = Get label of interval: tier, i
          appendInfo: label$, "|"
        endfor
      endfor)");
  EXPECT_EQ(Trim(Succeed("HOME=$PWD LC_ALL=C.UTF-8 praat --run list.praat").out),
            "|\"Two\"|<b>café</b>|four.|||c|d|spn|b|d|c||");
}

}  // namespace
}  // namespace doppio
