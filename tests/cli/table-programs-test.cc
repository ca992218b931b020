// copy-feats, feat-to-dim and feat-to-len, and what tables do only in a whole process.
#include <gmock/gmock.h>

#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr std::string_view kFeatures = "a  [\n  1 2 3 \n  4 5 6 ]\nb  [\n  7 8 9 ]\n";

class TableProgramsTest : public SandboxTest {
 protected:
  TableProgramsTest() { WriteFile("in.txt", kFeatures); }
};

TEST_F(TableProgramsTest, CopyFeatsConvertsAndCounts) {
  Succeed("copy-feats --write-num-frames=ark,t:frames ark:in.txt ark,scp:f.ark,f.scp");
  EXPECT_EQ(ReadFile("frames"), "a 2 \nb 1 \n");
  EXPECT_EQ(ReadFile("f.scp"), "a f.ark:2\nb f.ark:43\n");
  EXPECT_EQ(Succeed("copy-feats scp:f.scp ark:- | copy-feats ark:- ark,t:-").out, kFeatures);
  EXPECT_EQ(Succeed("copy-feats --binary=false 'f.ark:2[1:1,0:1]' -").out, " [\n  4 5 ]\n");
}

TEST_F(TableProgramsTest, CopyFeatsCompressesInPlace) {
  Succeed("copy-feats --compress --compression-method=6 ark:in.txt ark:in.txt");
  EXPECT_THAT(ReadFile("in.txt"), HasSubstr("CM3 "));
  EXPECT_EQ(Succeed("copy-feats ark:in.txt ark,t:-").out, kFeatures);
}

TEST_F(TableProgramsTest, CopyFeatsExplainsMistakes) {
  EXPECT_THAT(Failure("copy-feats in.txt ark:out"), HasSubstr("put 'ark:' in front"));
  EXPECT_THAT(Failure("copy-feats ark:in.txt out"), HasSubstr("put 'ark:' in front"));
  EXPECT_THAT(Failure("copy-feats ark:- ark:out"), HasSubstr("standard input has no features"));
  EXPECT_THAT(Failure("copy-feats --compress --compression-method=8 ark:in.txt ark:out"),
              HasSubstr("from 1 to 7"));
  EXPECT_THAT(Failure("echo 'u [ 1 nan ]' | copy-feats --compress ark:- ark:out"),
              AllOf(HasSubstr("utterance u"), HasSubstr("frame 0, column 1")));
  EXPECT_FALSE(Exists("out"));
}

TEST_F(TableProgramsTest, FeatToDimStopsAfterOneUtterance) {
  EXPECT_EQ(Succeed("feat-to-dim 'ark:cat in.txt; yes |' -").out, "3\n");
  EXPECT_EQ(Succeed("feat-to-dim ark:in.txt ark,t:-").out, "a 3 \nb 3 \n");
  EXPECT_THAT(Failure("feat-to-dim 'ark:false |' -"), HasSubstr("'false' failed with status 1"));
}

TEST_F(TableProgramsTest, FeatToLenListsOrAdds) {
  EXPECT_EQ(Succeed("feat-to-len ark:in.txt ark,t:-").out, "a 2 \nb 1 \n");
  EXPECT_EQ(Succeed("feat-to-len ark:<(cat in.txt)").out, "3\n");
}

TEST_F(TableProgramsTest, ObjectsMayFollowOneAnotherOnStdin) {
  WriteFile("f.scp", "a -\nb -\n");
  EXPECT_EQ(Succeed("echo '[ 1; 2 ] [ 3 ]' | feat-to-len scp:f.scp").out, "3\n");
}

TEST_F(TableProgramsTest, AScriptOnAPipePointsAtAFinishedArchive) {
  EXPECT_EQ(Succeed("copy-feats ark:in.txt ark,scp:f.ark,- | copy-feats scp:- ark,t:-").out,
            kFeatures);
}

TEST_F(TableProgramsTest, WritesThroughOpenDescriptors) {
  WriteFile("log", "first\n");
  Succeed("feat-to-dim ark:in.txt /dev/stdout >>log && feat-to-dim ark:in.txt /dev/fd/5 5>>log");
  EXPECT_EQ(ReadFile("log"), "first\n3\n3\n");
}

TEST_F(TableProgramsTest, AFailureReplacesNoOutput) {
  WriteFile("out", "old");
  EXPECT_THAT(Failure("copy-feats 'ark:cat in.txt; false |' ark:out"), HasSubstr("status 1"));
  EXPECT_THAT(Failure("copy-feats --write-num-frames=ark,nf:/dev/full ark:in.txt ark:out"),
              HasSubstr("can't write /dev/full"));
  EXPECT_THAT(Failure("copy-feats ark:in.txt ark,scp:out,/dev/full"),
              HasSubstr("can't write /dev/full"));
  EXPECT_EQ(ReadFile("out"), "old");
}

TEST_F(TableProgramsTest, ASignalLeavesNoFile) {
  // The length of the first utterance shows that the archive is being written.
  const CommandResult result = Succeed(R"(
    mkdir out; mkfifo features lengths
    copy-feats --write-num-frames=ark,t:lengths ark:features ark,f:out/f.ark &
    exec 3>features 4<lengths
    cat in.txt >&3; read -u 4; kill $!; wait $!; echo $?; ls -A out)");
  EXPECT_EQ(result.out, "143\n");
}

TEST_F(TableProgramsTest, DiesQuietlyWhenItsReaderLeaves) {
  const CommandResult result = Shell(
      "seq 1000000 | sed 's/$/ [ 1 ]/' | copy-feats ark:- ark:- | true; echo ${PIPESTATUS[2]}");
  EXPECT_EQ(result.out, "141\n");
  EXPECT_THAT(result.err, testing::Not(HasSubstr("error")));
}

}  // namespace
}  // namespace doppio
