#include "base/command-line.h"

#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::ElementsAre;

class CommandLineTest : public SandboxTest {
 protected:
  std::vector<std::string> Parse(std::vector<const char*> words) {
    command_line.Add("learn-rate", &rate, "");
    command_line.Add("size", &size, "");
    command_line.Add("binary", &binary, "");
    command_line.Add("name", &name, "");
    words.insert(words.begin(), {"program", "--print-args=false"});
    return command_line.Parse(std::ssize(words), words.data(), 0, 3);
  }

  CommandLine command_line{"usage"};
  float rate = 1;
  int size = 2;
  bool binary = false;
  std::string name = "default";
};

TEST_F(CommandLineTest, FollowsKaldisSyntax) {
  EXPECT_THAT(
      Parse({"--Learn_Rate= 0.5 ", "--size=3", "--size=4", "--binary", "--name=", "a", "-"}),
      ElementsAre("a", "-"));
  EXPECT_EQ(rate, 0.5);
  EXPECT_EQ(size, 4);
  EXPECT_TRUE(binary);
  EXPECT_EQ(name, "");
  EXPECT_TRUE(command_line.WasGiven("learn-rate"));
  EXPECT_FALSE(command_line.WasGiven("verbose"));
}

TEST_F(CommandLineTest, TwoDashesEndTheOptions) {
  EXPECT_THAT(Parse({"--", "--size=3"}), ElementsAre("--size=3"));
  EXPECT_EQ(size, 2);
}

TEST_F(CommandLineTest, CommandLineWinsOverConfigWhereverThatStands) {
  const std::string config =
      "--config=" + WriteFile("conf", "\xEF\xBB\xBF--size=7 # why\r\n\n--learn-rate=3");
  Parse({"--size=5", config.c_str()});
  EXPECT_EQ(size, 5);
  EXPECT_EQ(rate, 3);
}

TEST_F(CommandLineTest, NamesTheLineOfABadConfig) {
  const std::string config = "--config=" + WriteFile("conf", "--size=7\n--learn-rate=0,008\n");
  EXPECT_THAT([&] { Parse({config.c_str()}); }, FailsWith("conf, line 2", "'0,008'", "point"));
}

TEST_F(CommandLineTest, NamesAMissingConfig) {
  EXPECT_THAT([&] { Parse({"--config=absent.conf"}); }, FailsWith("absent.conf", "No such file"));
}

TEST_F(CommandLineTest, SuggestsTheNearestOption) {
  EXPECT_THAT([&] { Parse({"--lean-rate=1"}); }, FailsWith("did you mean '--learn-rate'"));
}

TEST_F(CommandLineTest, ShowsANoBreakSpace) {
  EXPECT_THAT([&] { Parse({"--size=3\xC2\xA0"}); }, FailsWith("--size", "'3\\xc2\\xa0'"));
}

TEST_F(CommandLineTest, RefusesAValueInTheNextWord) {
  EXPECT_THAT([&] { Parse({"--size", "3"}); }, FailsWith("--size needs a value"));
}

TEST_F(CommandLineTest, RefusesYesAsABoolean) {
  EXPECT_THAT([&] { Parse({"--binary=yes"}); }, FailsWith("true or false"));
}

TEST_F(CommandLineTest, RefusesAnOptionAfterAnArgument) {
  EXPECT_THAT([&] { Parse({"a", "--size=3"}); }, FailsWith("options go before the arguments"));
}

}  // namespace
}  // namespace doppio
