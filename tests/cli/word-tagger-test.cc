// The word-tagger recipe, from its text filter and its scorer up to a whole run.
#include <gmock/gmock.h>

#include <array>
#include <random>
#include <string>

#include "base/error.h"
#include "base/text.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class WordTaggerTest : public SandboxTest {
 protected:
  static std::string Script(std::string_view name, std::string_view arguments) {
    return fmt::format(R"({}"$SOURCE/egs/word-tagger/{}" {})",
                       name.ends_with(".awk") ? "awk -f " : "", name, arguments);
  }

  /// Sentences that end with the word after "very", which the baseline can't see.
  void WriteText(int sentences) const {
    constexpr std::array kWords = {"Red", "Green", "Blue", "Old", "New", "Big", "Small", "Odd"};
    std::minstd_rand engine(sentences);
    const auto word = [&] { return kWords[engine() % kWords.size()]; };
    std::string text;
    for (int i = 0; i < sentences; ++i) {
      if (i % 5 == 0) text += "\n\n";
      for (auto count = 1 + engine() % 5; count > 0; --count) text += fmt::format(" {}", word());
      text += fmt::format(" very {}.", word());
    }
    WriteFile("the text/prose.txt", text);
  }

  float TestF1(std::string_view tagger) const {
    const std::string result = ReadFile(fmt::format("the work/scores/{}/result", tagger));
    return ParseNumber<float>(Split(result.substr(result.rfind("F1")), " %")[1]);
  }
};

TEST_F(WordTaggerTest, KeepsEachParagraphOfProseOnceWithoutMarkup) {
  WriteFile("text", R"(=head1 A heading is left out.

Call C<open>, e.g. Twice. Isn't :func:`this`
(really) plain? Yes!

    If (x == 1) { y = f(x); } else { y = 0; }.

Call C<open>, e.g. Twice. Isn't :func:`this` (really) plain? Yes!
)");
  EXPECT_EQ(Succeed(Script("local/extract-prose.awk", "text | tr '\\n' ' '")).out,
            "call open eg twice. isn't this really plain. yes. ");
}

TEST_F(WordTaggerTest, TakesTheVocabularyFromTrainAndCutsAnywhere) {
  WriteFile("text/train", "b\na.\nb\nc\nb.\na\n");
  WriteFile("text/dev", "c\nc.\nb\nc\na.\n");
  WriteFile("text/test", "d\n");
  Succeed(Script("local/make-ids.sh", "3 4 text data"));
  EXPECT_EQ(ReadFile("data/words.txt"), "<unk> 0\nb 1\na 2\n");
  EXPECT_EQ(ReadFile("data/dev.ali"), "dev-000001 0 1 0 0\ndev-000002 1\n");
  EXPECT_EQ(Succeed("copy-feats scp:data/dev.scp ark,t:- | xargs").out,
            "dev-000001 [ 0 0 1 0 ] dev-000002 [ 2 ]\n");
}

TEST_F(WordTaggerTest, ScoresTestAtTheBestThresholdOfDev) {
  WriteFile("text/dev", "a.\nb.\nc\nd\n");
  WriteFile("scores/dev", "0.9\n0.5\n0.5\n1e-05\n");
  WriteFile("text/test", "a.\nb.\nc.\nd\n");
  WriteFile("scores/test", "0.5\n0.4\n0.4\n0.1\n");
  EXPECT_EQ(Succeed(Script("local/score.sh", "text scores")).out,
            "dev:  precision 66.7%, recall 100.0%, F1 80.0% (2 ends in 4 words)\n"
            "test: precision 100.0%, recall 33.3%, F1 50.0% (3 ends in 4 words)\n");
  WriteFile("scores/test", "0.5\n");
  EXPECT_THAT(Failure(Script("local/score.sh", "text scores")), HasSubstr("a line for each word"));
}

TEST_F(WordTaggerTest, BeatsTheBaselineAndResumes) {
  WriteText(6000);
  const std::string command = Script("run.sh", "--quick --text 'the text' --work 'the work'");
  const CommandResult first = Succeed(command);
  EXPECT_THAT(first.out, AllOf(HasSubstr("baseline test: precision"), HasSubstr("blstm    test:")));
  EXPECT_GT(TestF1("blstm"), TestF1("baseline") + 30);

  const CommandResult second = Succeed(command);
  EXPECT_THAT(second.err, AllOf(HasSubstr("scoring (already done)"), Not(HasSubstr("Iteration"))));
  EXPECT_EQ(second.out, first.out);
}

TEST_F(WordTaggerTest, ExplainsWhatIsWrongWithTheText) {
  const std::string command = Script("run.sh", "--text 'the text' --work work");
  EXPECT_THAT(Failure(command), HasSubstr("there is no the text"));
  WriteFile("the text/README", "");
  EXPECT_THAT(Failure(command), HasSubstr("no *.txt or *.pod file"));
  WriteText(10);
  EXPECT_THAT(Failure(command), HasSubstr("but 10000 are needed"));
}

}  // namespace
}  // namespace doppio
