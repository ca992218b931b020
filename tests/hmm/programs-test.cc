// The programs from a lexicon to an error rate, and what they say of bad input.
#include "base/text.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::HasSubstr;

class WordProgramsTest : public SandboxTest {
 protected:
  WordProgramsTest() {
    WriteFile("lexicon", "\xEF\xBB\xBF;;; a comment\r\nда\tD A \r\n\nno N O # short, common");
    WriteFile("text", "u да no\n");
    // SIL has the pdfs 0 and 1, D 2 and 3, and so on.
    std::string scores = "u [";
    for (const int pdf : {0, 1, 1, 2, 3, 4, 5, 5, 0, 1, 6, 7, 8, 9}) {
      for (int column = 0; column < 10; ++column) scores += column == pdf ? " 0" : " -90";
      scores += "\n";
    }
    WriteFile("scores", scores + "]\n");
    Succeed(
        "hmm-init --num-states=2 lexicon hmm && make-grammar --kind=loop lexicon arpa &&"
        "make-graph hmm lexicon arpa graph");
  }

  static constexpr std::string_view kCtm = "u 1 0.030 0.050 да\nu 1 0.100 0.040 no\n";
};

TEST_F(WordProgramsTest, DecodingAndAligningGiveWordsAndTimes) {
  EXPECT_EQ(Trim(Succeed("decode-words --ctm=ctm graph ark:scores ark,t:-").out), "u да no");
  EXPECT_EQ(ReadFile("ctm"), kCtm);
  EXPECT_EQ(Succeed("align-words --ctm=- hmm lexicon ark:text ark:scores ark,t:ali").out, kCtm);
  EXPECT_EQ(Trim(ReadFile("ali")), "u 0 1 1 2 3 4 5 5 0 1 6 7 8 9");
  EXPECT_EQ(Trim(Succeed("ali-to-counts hmm ark:ali -").out), "[ 2 3 1 1 1 2 1 1 1 1 ]");
}

TEST_F(WordProgramsTest, PenaltiesAndGrammarsLimitTheWords) {
  EXPECT_EQ(Trim(Succeed("decode-words --word-ins-penalty=99 graph ark:scores ark,t:-").out), "u");
  EXPECT_EQ(Trim(Succeed("make-grammar --kind=one-word lexicon - | make-graph hmm lexicon - - |"
                         "decode-words - ark:scores ark,t:-")
                     .out),
            "u да");
}

TEST_F(WordProgramsTest, WithoutOptionalSilenceThePausesBelongToWords) {
  Succeed("align-words --optional-silence=false hmm lexicon ark:text ark:scores ark,t:ali");
  EXPECT_EQ(Succeed("xargs -n 1 <ali | uniq | xargs").out, "u 2 3 4 5 6 7 8 9\n");
  Succeed(
      "make-graph --optional-silence=false hmm lexicon arpa - | decode-words --ctm=ctm - "
      "ark:scores ark:out");
  EXPECT_THAT(ReadFile("ctm"), testing::StartsWith("u 1 0.000 "));
}

TEST_F(WordProgramsTest, AFilteredOrGzippedLanguageModelIsRead) {
  Succeed(
      "sed 's/^ngram 1=4/ngram 1=5/' arpa | gzip >arpa.gz && make-graph hmm lexicon arpa.gz same");
  EXPECT_TRUE(ReadFile("same") == ReadFile("graph"));
}

TEST_F(WordProgramsTest, AWordThatTheLanguageModelLacksIsNamedAndCanBeAdded) {
  const std::string decode = "make-graph hmm lexicon less - | decode-words - ark:scores ark,t:-";
  const CommandResult without = Succeed("sed '/no$/d' arpa >less && " + decode);
  EXPECT_THAT(without.err,
              testing::ContainsRegex("can't be recognised: no; .* make-graph --add-words"));
  EXPECT_THAT(without.out, testing::Not(HasSubstr("no")));
  EXPECT_EQ(Trim(Succeed("echo no >new && make-graph --add-words=new hmm lexicon less - |"
                         "decode-words - ark:scores ark,t:-")
                     .out),
            "u да no");
}

TEST_F(WordProgramsTest, ProbabilitiesInTheLexiconChooseAmongHomophones) {
  const auto decode = [&](std::string_view lexicon) {
    WriteFile("lexiconp", fmt::format("да 1.0 D A\n{}", lexicon));
    return Succeed(
               "make-grammar --kind=loop lexiconp - | make-graph hmm lexiconp - - |"
               "decode-words - ark:scores ark,t:- | xargs")
        .out;
  };
  EXPECT_EQ(decode("no 1.0 N O\nknow 0.2 N O\nknow 1.0 O\n"), "u да no\n");
  EXPECT_EQ(decode("no 0.2 N O\nno 1.0 O\nknow 1.0 N O\n"), "u да know\n");
}

TEST_F(WordProgramsTest, AGrammarOfPlainTextIsThatOfItsTable) {
  WriteFile("plain", "no да no\nда no\nno\n");
  EXPECT_EQ(Succeed("make-grammar lexicon plain -").out,
            Succeed("nl plain | make-grammar lexicon ark:- -").out);
  EXPECT_THAT(Failure("make-grammar lexicon ark:plain -"), HasSubstr("leave 'ark:' out"));
  EXPECT_THAT(Failure("nl plain | make-grammar lexicon - -"), HasSubstr("put 'ark:' in front"));
}

TEST_F(WordProgramsTest, TheDefaultScaleSuitsACtcGraph) {
  WriteFile("spikes", Succeed(R"(echo 0 1 0 2 0 0 3 4 0 | awk '{ print "u ["
      for (t = 1; t <= NF; ++t) {
        for (i = 0; i < 5; ++i) printf " %g", i == $t ? -0.02 : i == 0 ? -2 : -9
        print ""
      }
      print "]" }')")
                          .out);
  const std::string decode =
      "hmm-init --ctc lexicon - | make-graph - lexicon arpa - | decode-words {} - ark:spikes "
      "ark,t:-";
  EXPECT_EQ(Trim(Succeed(fmt::format(fmt::runtime(decode), "")).out), "u да no");
  EXPECT_EQ(Trim(Succeed(fmt::format(fmt::runtime(decode), "--acoustic-scale=0.1")).out), "u");
}

TEST_F(WordProgramsTest, ManyPhonesGetThePdfsThatTheyNeed) {
  Succeed(
      "(cat lexicon; echo; seq 218 | sed 's/.*/w& p&/') | hmm-init --num-states=3 - many &&"
      "echo u 0 1 2 2 3 4 5 5 6 7 8 8 8 8 | hmm-tie many ark:scores ark:- tied");
  EXPECT_EQ(Succeed("hmm-to-dim tied").out, "669\n");
}

TEST_F(WordProgramsTest, NewTreesGiveAnAlignmentNewPdfs) {
  Succeed("sed '$i split 5 right N\\nsplit 6 left A D' hmm >tied");
  WriteFile("ali", "u 4 5 6 7 4 5 0 1 6 7\n");
  EXPECT_EQ(Trim(Succeed("ali-retie hmm tied ark:ali ark,t:-").out), "u 4 10 11 7 4 5 0 1 6 7");
  EXPECT_EQ(Succeed("hmm-to-dim tied").out, "12\n");
}

TEST_F(WordProgramsTest, AnUtteranceThatIsTooShortIsCounted) {
  WriteFile("both", "u да no\nv no\n");
  WriteFile("lengths", "u 7\nv 7\n");
  const std::string files = " hmm lexicon ark:both ark:lengths ark,t:-";
  const CommandResult result = Succeed("align-evenly --max-skipped=0.5" + files);
  EXPECT_THAT(result.out, testing::StartsWith("v "));
  EXPECT_THAT(result.err, testing::AllOf(HasSubstr("Skipped u"), HasSubstr("skipped 1")));
  EXPECT_THAT(Failure("align-evenly" + files), HasSubstr("1 of 2 utterances can't be aligned"));
}

TEST_F(WordProgramsTest, AFlatStartGivesQuietFramesToSilence) {
  WriteFile("no", "v no\n");
  const std::string align = " | align-evenly --features=ark:feats hmm lexicon ark:no ark:- ark,t:-";
  Succeed("{ echo v [; yes 0 | head -n 60; yes 9 | head -n 20; echo ]; } >feats");
  // Smoothing ends the pause by a frame or two early.
  EXPECT_THAT(Succeed("echo v 80" + align).out,
              testing::MatchesRegex("v (0 ){29,30}(1 ){29,30}([2-9] ){20,22}\n"));
  EXPECT_THAT(Failure("echo v 79" + align), HasSubstr("feats has no 79 frames for it"));
}

TEST_F(WordProgramsTest, BadInputIsNamedAndOldOutputStays) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"printf 'a A\\nb\\n' | hmm-init - out", "line 2: the word 'b' has no phones"},
      {"echo a 1.5 A | hmm-init - out", "a probability is above 0 and at most 1"},
      {"gzip <lexicon | head -c 30 | hmm-init - out", "cut short"},
      {"hmm-init --num-states=1 lexicon out", "2 to 20 states"},
      {"echo a Q | make-graph hmm - arpa out", "line 1: the phone 'Q' has no HMM"},
      {"make-graph lexicon lexicon arpa out", "expected 'doppio-hmms 1'"},
      {"sed '1s/1/3/' hmm | make-graph - lexicon arpa out", "version is 3"},
      {"sed '$d' hmm | make-graph - lexicon arpa out", "cut short"},
      {"sed '$i split 77 left A' hmm | make-graph - lexicon arpa out", "line 3: 77 is none"},
      {"sed '$d' arpa | make-graph hmm lexicon - out", "cut short"},
      {"(echo iARPA; cat arpa) | make-graph hmm lexicon - out", "compile-lm"},
      {"sed '/no$/p' arpa | make-graph hmm lexicon - out", "occurs twice"},
      {"sed 's/0[.]/0,/' arpa | make-graph hmm lexicon - out", "'-0,"},
      {"make-graph hmm lexicon text out", "no ARPA file"},
      {"echo yes D | make-graph hmm - arpa out", "no sentence"},
      {"sed s/word-ends-1/word-ends-2/ graph | decode-words - ark:scores ark:out",
       "its format is doppio-word-ends-2"},
      {"make-grammar lexicon out", "takes a text"},
      {"echo u yes | align-words hmm lexicon ark:- ark:scores ark:out",
       "utterance u: lexicon lacks the word 'yes'"},
      {"echo v no | align-words hmm lexicon ark:- ark:scores ark:out", "no transcript"},
      {"echo 'u [ 1 2 ]' | align-words hmm lexicon ark:text ark:- ark:out", "have 10 pdfs"},
      {"echo 'u [ 1 2 ]' | decode-words graph ark:- ark:out", "the graph needs 10"},
      {"sed '/0/s/$/ 0/' scores | decode-words graph ark:- ark:out", "there are 11 scores"},
      {"sed -E '3s/-?9?0/-inf/g' scores | decode-words graph ark:- ark:out", "frame 2 rules out"},
      {"sed '1s/ 0/ -inf/; 1s/-90/-inf/g; 1s/-inf$/0/' scores | decode-words graph ark:- ark:out",
       "utterance u: no path within the beam lasts"},
      {"echo a 0 | decode-words --word-symbol-table=- graph ark:scores ark:out", "its own table"},
      {"sed '3s/-90/nan/' scores | decode-words graph ark:- ark:out", "utterance u: frame 2"},
      {"sed 's/ 0/ 1/; s/-90/0/g' scores | decode-words graph ark:- ark:out", "are posteriors"},
      {"sed 's/ 0/ 1/; s/-90/0/g' scores | align-words hmm lexicon ark:text ark:- ark:out",
       "are posteriors"},
      {"echo u привет | align-words hmm lexicon ark:- ark:scores ark:out", "the word 'привет'"},
      {"decode-words arpa ark:scores ark:out", "no binary FST"},
      {"head -c 300 graph | decode-words - ark:scores ark:out", "cut short"},
      {"decode-words --beam=0 graph ark:scores ark:out", "--beam"},
      {"decode-words --ctm=out graph ark:scores ark:out", "--ctm"},
      {"echo u 2 3 5 | ali-retie hmm hmm ark:- ark:out", "frame 2 jumps to state 1 of 'A'"},
      {"echo u 2 3 4 | ali-retie hmm hmm ark:- ark:out", "ends within 'A'"},
      {"echo u 0 1 | hmm-tie hmm ark:scores ark:- out", "14 frames but 2 labels"},
      {"echo u 10 | ali-to-counts hmm ark:- out", "10 is none of"},
      {"echo v no | score-words --details=out ark:text ark:-", "lacks the utterance 'u'"},
      {"(cat text; echo v) | score-words --details=out ark:text ark:-", "lacks the utterance 'v'"},
  };
  for (const auto& [command, message] : cases) {
    WriteFile("out", "old");
    EXPECT_THAT(Failure(command), HasSubstr(message)) << command;
    EXPECT_EQ(ReadFile("out"), "old") << command;
  }
}

}  // namespace
}  // namespace doppio
