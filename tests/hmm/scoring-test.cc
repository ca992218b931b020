// score-words, and the edits that it counts.
#include <numeric>
#include <random>

#include "base/text.h"
#include "decoder/word-errors.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class ScoringTest : public SandboxTest {
 protected:
  CommandResult Score(std::string_view said, std::string_view heard, std::string_view flags = "") {
    WriteFile("ref", said);
    WriteFile("hyp", heard);
    return Succeed(fmt::format("score-words {} ark:ref ark:hyp", flags));
  }
};

TEST_F(ScoringTest, ScoringCountsAndShowsEachKindOfError) {
  WriteFile("ref", "u один b pau c d\nv e\n");
  WriteFile("hyp", "v e f\nu x b d <sil>\n");
  EXPECT_EQ(Succeed("score-words --ignore=pau --details=details ark:ref ark:hyp").out,
            "%WER 60.00 [ 3 / 5, 1 ins, 1 del, 1 sub ]\n%SER 100.00 [ 2 / 2 ]\n"
            "95% confidence interval 50.00 to 100.00\n");
  EXPECT_EQ(ReadFile("details"),
            "u ref один b c d\nu hyp x    b * d\nu err S      D\n"
            "v ref e *\nv hyp e f\nv err   I\n");
}

TEST_F(ScoringTest, TheIntervalIsThatOfABinomial) {
  const CommandResult result = Succeed(
      "seq 400 | awk '{ print $1, \"a\" >\"ref\"; print $1, ($1 % 2 ? \"a\" : \"b\") >\"hyp\" }' &&"
      "score-words ark:ref ark:hyp | tail -n 1");
  // 1.96 standard errors are 4.9 points, and the rates come in steps of 0.25.
  EXPECT_NEAR(ParseNumber<float>(Split(result.out)[3]), 45.1, 0.4);
  EXPECT_NEAR(ParseNumber<float>(Split(result.out)[5]), 54.9, 0.4);
}

TEST_F(ScoringTest, OneUtteranceGivesNoInterval) {
  EXPECT_THAT(Score("u a b\n", "u a c\n").out, HasSubstr("no confidence interval"));
}

TEST_F(ScoringTest, WordsThatLookTheSameAreTheSame) {
  EXPECT_THAT(Score("u caf\u00E9 au lait 東京 へ\n",
                    "u cafe\u0301\u00A0au\u2009la\u00ADit 東京\u3000へ\r\n")
                  .out,
              StartsWith("%WER 0.00 [ 0 / 5,"));
}

TEST_F(ScoringTest, KeysStayBytes) {
  EXPECT_THAT(Score("\u00E9 a\ne\u0301 b\n\xFF c\n", "\xFF c\ne\u0301 b\n\u00E9 a\n").out,
              StartsWith("%WER 0.00 [ 0 / 3,"));
}

TEST_F(ScoringTest, CaseCountsUnlessItIsIgnored) {
  const CommandResult strict = Score("u ДА Straße b\n", "u да STRASSE c\n");
  EXPECT_THAT(strict.out, StartsWith("%WER 100.00"));
  EXPECT_THAT(strict.err,
              HasSubstr("2 of the errors are differences of case alone; --ignore-case"));
  EXPECT_THAT(Score("u ДА Straße b\n", "u да STRASSE c\n", "--ignore-case").out,
              StartsWith("%WER 33.33"));
}

TEST_F(ScoringTest, CharactersAndSpeakersHaveRates) {
  WriteFile("utt2spk", "u s\nv t\nw s\n");
  EXPECT_THAT(Score("u 你好 世界\nv ab\nw c\n", "u 你 好世间\nv abc\nw c\n",
                    "--characters --utt2spk=ark:utt2spk")
                  .out,
              testing::AllOf(StartsWith("%CER 28.57 [ 2 / 7, 1 ins, 0 del, 1 sub ]\n"),
                             testing::EndsWith("s %CER 20.00 [ 1 / 5, 0 ins, 0 del, 1 sub ]\n"
                                               "t %CER 50.00 [ 1 / 2, 1 ins, 0 del, 0 sub ]\n")));
}

TEST_F(ScoringTest, ASetWithoutSpeechHasInsertions) {
  EXPECT_THAT(Score("u\nv\n", "u a b\nv\n").out, HasSubstr("[ 2 / 0, 2 ins, 0 del, 0 sub ]"));
}

TEST(EditsTest, OfLongTextsAreAsFewAsTheWholeTableFinds) {
  std::mt19937 random(1);
  const auto draw = [&](size_t count) {
    std::vector<std::string> words(count);
    for (std::string& word : words) word = std::to_string(random() % 3);
    return words;
  };
  for (const auto& [said_count, heard_count] : {std::pair(0, 5), {37, 1}, {2503, 2999}}) {
    const std::vector<std::string> said = draw(said_count);
    const std::vector<std::string> heard = draw(heard_count);
    std::vector<int> row(heard.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const std::string& word : said) {
      int diagonal = row[0]++;
      for (size_t h = 1; h < row.size(); ++h) {
        const int substituted = std::exchange(diagonal, row[h]) + (word == heard[h - 1] ? 0 : 1);
        row[h] = std::min({row[h] + 1, row[h - 1] + 1, substituted});
      }
    }
    WordErrors errors;
    errors.Add(FindEdits(said, heard));
    EXPECT_EQ(errors.errors(), row.back());
    EXPECT_EQ(errors.insertions - errors.deletions, heard_count - said_count);
  }
}

TEST_F(ScoringTest, ALongUtteranceNeedsLittleMemory) {
  // A table of all pairs of words would take 400 MB.
  EXPECT_THAT(Succeed(MemoryCap(200) +
                      "echo u {1..20000} >ref && echo u {2..20001} | score-words ark:ref ark:-")
                  .out,
              HasSubstr("[ 2 / 20000, 1 ins, 1 del, 0 sub ]"));
}

}  // namespace
}  // namespace doppio
