#include "base/text.h"

#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using TextTest = SandboxTest;

TEST_F(TextTest, SplitDropsEmptyFields) {
  EXPECT_THAT(Split(" a\tbc  d\r\n"), testing::ElementsAre("a", "bc", "d"));
  EXPECT_THAT(Split("1::2,3", ":,"), testing::ElementsAre("1", "2", "3"));
}

TEST_F(TextTest, ParsesWholeNumbersOnly) {
  EXPECT_EQ(ParseNumber<int>("+12"), 12);
  EXPECT_EQ(ParseNumber<float>("-2.5e1"), -25);
  EXPECT_EQ(ParseNumber<float>("1e-60"), 0);
  EXPECT_THAT([] { ParseNumber<int>("1.5"); }, FailsWith("an integer", "'1.5'"));
  EXPECT_THAT([] { ParseNumber<int>("3000000000"); }, FailsWith("out of range"));
  EXPECT_THAT([] { ParseNumber<float>("1e60"); }, FailsWith("out of range"));
  EXPECT_THAT([] { ParseNumber<float>(""); }, FailsWith("a number"));
}

TEST_F(TextTest, ShellQuotedTextStaysText) {
  const std::string text = "it's $(echo no) `x` \\ \"y\" *";
  EXPECT_EQ(Succeed("printf %s " + ShellQuoted(text)).out, text);
}

}  // namespace
}  // namespace doppio
