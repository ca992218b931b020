// decode-words with lattices and threads, and the programs that read lattices.
#include "io/table-writer.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class LatticeProgramsTest : public SandboxTest {
 protected:
  /// A graph of eight pdfs, and scores of very different lengths.
  void WriteSystem() const {
    WriteFile("lexicon", "a A\nbab B A B\nbee B C\nsee C\n");
    Succeed(R"(hmm-init --num-states=2 lexicon hmm && make-grammar --kind=loop lexicon arpa &&
               make-graph hmm lexicon arpa graph)");
    TableWriter<Matrix> writer("ark:" + Path("scores"));
    for (int i = 0; i < 40; ++i)
      writer.Write(fmt::format("u{}", 99 - i), RandomMatrix(i % 9 == 0 ? 400 : 7 + i, 8, i, 4));
    writer.Close();
  }

  /// "yes" at the costs 1 and 10, or "no no" at 3 and 4.
  void WriteLattice() const {
    WriteFile("words", "<eps> 0\nyes 1\nno 2\n");
    WriteFile("lats", "u \n0 1 1 1,10,7_7_7_7\n0 2 2 2,1,8\n2 1 2 1,3,8_8_8\n1\n\n");
  }

  static std::string Unigram(float yes, float no) {
    return fmt::format(
        "\\data\\\nngram 1=4\n\\1-grams:\n-99 <s>\n-1 </s>\n{} yes\n{} no\n\\end\\\n", yes, no);
  }
};

TEST_F(LatticeProgramsTest, ThreadsChangeNoByte) {
  WriteSystem();
  for (const int threads : {1, 5}) {
    Succeed(fmt::format(R"(decode-words --acoustic-scale=1 --num-threads={0} --ctm=ctm{0} \
                           --lattices=ark:lats{0} graph ark:scores ark,t:text{0})",
                        threads));
  }
  EXPECT_THAT(ReadFile("text1"), testing::StartsWith("u99 "));
  for (const std::string kind : {"text", "ctm", "lats"})
    EXPECT_TRUE(ReadFile(kind + "1") == ReadFile(kind + "5")) << kind;
}

TEST_F(LatticeProgramsTest, AnErrorOnAThreadNamesTheFirstBadUtteranceAndKeepsOldFiles) {
  WriteSystem();
  WriteFile("lats", "old");
  EXPECT_THAT(Failure(R"({ cat scores; echo 'bad [ 0 0 ]'; echo 'worse [ 0 ]'; cat scores; } |
                         decode-words --num-threads=4 --lattices=ark:lats graph ark:- ark:text)"),
              HasSubstr("utterance bad: there are 2 scores"));
  EXPECT_EQ(ReadFile("lats"), "old");
  EXPECT_THAT(Failure("decode-words --lattice-beam=3 graph ark:scores ark:text"),
              HasSubstr("need --lattices"));
}

TEST_F(LatticeProgramsTest, TheBestPathHasTheWordsAndTimesOfTheSearch) {
  WriteSystem();
  Succeed(R"(weights='--acoustic-scale=0.8 --word-ins-penalty=0.5'
      decode-words $weights --lattices=ark,t:lats --align-lattices --write-words=words --ctm=ctm \
        graph ark:scores ark,t:text &&
      lattice-to-words $weights --word-symbol-table=words --ctm=ctm2 ark:lats ark,t:text2)");
  EXPECT_EQ(ReadFile("text2"), ReadFile("text"));
  EXPECT_EQ(ReadFile("ctm2"), ReadFile("ctm"));
}

TEST_F(LatticeProgramsTest, OfHomophonesWithEqualCostsTheFirstWins) {
  WriteFile("words", "<eps> 0\no 1\noh 2\n");
  WriteFile("lats",
            "u \n0 1 1 1,9,7\n0 1 2 1,9,7\n1 2 2 1,9,7\n1 2 1 1,9,7\n2\n\n"
            "parts-early \n0 1 0 0,5,3\n0 2 0 0,5,3\n1 3 1 1,9,7\n2 3 2 1,9,7\n3\n\n");
  const std::string files = " --word-symbol-table=words ark:lats ark,t:- | xargs";
  EXPECT_EQ(Succeed("lattice-to-words --acoustic-scale=0.1" + files).out, "u o o parts-early o\n");
}

TEST_F(LatticeProgramsTest, TheScaleAndThePenaltyChooseThePath) {
  WriteLattice();
  const std::string files = " --word-symbol-table=words ark:lats ark,t:- | xargs";
  EXPECT_EQ(Succeed("lattice-to-words --acoustic-scale=0.1" + files).out, "u yes\n");
  EXPECT_EQ(Succeed("lattice-to-words --acoustic-scale=1" + files).out, "u no no\n");
  EXPECT_EQ(Succeed("lattice-to-words --acoustic-scale=1 --word-ins-penalty=5" + files).out,
            "u yes\n");
  EXPECT_THAT(Failure("lattice-to-words" + files), HasSubstr("give a positive --acoustic-scale"));
  EXPECT_EQ(Succeed("lattice-nbest --acoustic-scale=1 --write-costs=ark,t:costs" + files).out,
            "u-1 no no u-2 yes\n");
  EXPECT_EQ(Succeed("xargs <costs").out, "u-1 [ 3 4 ] u-2 [ 1 10 ]\n");
  // The two cost 2 and 3.4, and 1 / (1 + exp(-1.4)) is 0.802.
  EXPECT_EQ(
      Succeed("lattice-word-confidence --acoustic-scale=0.1 --word-symbol-table=words ark:lats -")
          .out,
      "u 1 0.000 0.040 yes 0.802\n");
}

TEST_F(LatticeProgramsTest, RescoringAndTheOracleJoinByPipes) {
  WriteLattice();
  WriteFile("old", Unigram(-0.5, -0.5));
  WriteFile("new", Unigram(-3, -0.5));
  EXPECT_EQ(
      Succeed(R"(gzip new && lattice-rescore --word-symbol-table=words old new.gz ark:lats ark:- |
                       lattice-to-words --acoustic-scale=0.1 ark:- ark,t:- | xargs)")
          .out,
      "u 2 2\n");
  WriteFile("text", "u no maybe no\n");
  EXPECT_THAT(Succeed(R"(lattice-oracle-words --word-symbol-table=words ark:lats ark:text ark:- |
                         score-words ark:text ark:-)")
                  .out,
              HasSubstr("[ 1 / 3, 0 ins, 1 del"));
  EXPECT_THAT(Failure(R"(tr a-z A-Z <words >upper &&
                         lattice-rescore --word-symbol-table=upper old old ark:lats ark:out)"),
              HasSubstr("lacks most of the lattices' words"));
}

TEST_F(LatticeProgramsTest, AWordThatTheNewModelLacksOrRulesOutIsNotFavoured) {
  WriteLattice();
  WriteFile("old", Unigram(-0.5, -0.5));
  const std::string best = R"( | lattice-rescore --word-symbol-table=words old - ark:lats ark:- |
                              lattice-to-words --acoustic-scale=0.1 ark:- ark,t:- | xargs)";
  EXPECT_EQ(Succeed("sed 's/-0.5 yes/-99 yes/' old" + best).out, "u 2 2\n");
  EXPECT_EQ(Succeed("sed 's/-0.5 yes/-4 <unk>/' old" + best).out, "u 2 2\n");
  EXPECT_EQ(Succeed("sed '/yes/d' old" + best).out, "u 1\n");
}

TEST_F(LatticeProgramsTest, TimesOfFrameByFrameLatticesAndReferencesInAnotherCaseAreNoticed) {
  WriteLattice();
  EXPECT_THAT(Succeed(R"(printf 'u \n0 1 7 1\n1 2 7 0\n2\n\n' |
                         lattice-to-words --acoustic-scale=1 --ctm=ctm ark:- ark:text)")
                  .err,
              HasSubstr("not aligned"));
  EXPECT_THAT(
      Failure("echo u NO | lattice-oracle-words --word-symbol-table=words ark:lats ark:- ark:out"),
      HasSubstr("the same case?"));
}

TEST_F(LatticeProgramsTest, ACutOrCyclicLatticeIsNamed) {
  WriteLattice();
  const std::string read = " | lattice-to-words --acoustic-scale=1 ark:- ark:out";
  EXPECT_THAT(Failure("sed 's/^1$/1 2 1 0,0,\\n1/' lats" + read),
              AllOf(HasSubstr("utterance u"), HasSubstr("the lattice has a cycle")));
  EXPECT_THAT(Failure("sed 3q lats" + read),
              AllOf(HasSubstr("utterance u"), HasSubstr("cut short")));
  EXPECT_THAT(Failure("echo 'u [ 1 2 ]'" + read), HasSubstr("expected a lattice"));
  EXPECT_FALSE(Exists("out"));
}

}  // namespace
}  // namespace doppio
