// Input and Output: file names, pipes and safe writing.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "io/input.h"
#include "io/output.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

namespace fs = std::filesystem;

std::string ReadAll(std::string_view rxfilename) {
  Input input(rxfilename);
  std::string bytes;
  while (input.Peek() != Input::kEnd) bytes += static_cast<char>(input.Get());
  input.Close();
  return bytes;
}

void WriteAll(std::string_view wxfilename, std::string_view bytes) {
  Output output(wxfilename);
  output.Write(bytes);
  output.Close();
}

using InputTest = SandboxTest;

TEST_F(InputTest, StartsAtAnOffset) {
  const std::string path = WriteFile("f", "abcdef");
  EXPECT_EQ(ReadAll(path + ":4"), "ef");
  EXPECT_THAT([&] { ReadAll(path + ":7"); }, FailsWith(path, "offset 7", "6 bytes"));
}

TEST_F(InputTest, ExplainsBadNames) {
  EXPECT_THAT([&] { ReadAll(Path("none")); }, FailsWith(Path("none"), "No such file"));
  EXPECT_THAT([&] { ReadAll(Path("")); }, FailsWith("is a folder"));
  EXPECT_THAT([] { ReadAll("| cat"); }, FailsWith("'command |'"));
  EXPECT_THAT([] { ReadAll("cat f | gunzip"); }, FailsWith("'|' inside"));
  EXPECT_THAT([] { ReadAll("f "); }, FailsWith("blank"));
  EXPECT_THAT([] { ReadAll("ark:f"); }, FailsWith("table specifier"));
}

TEST_F(InputTest, MixesSeeksWithSmallAndLargeReads) {
  std::string bytes;
  for (int i = 0; bytes.size() < 400'000; ++i) bytes += std::to_string(i);
  Input input(WriteFile("f", bytes));
  for (const auto& [position, size] : {std::pair(0, 10),
                                       {5, 3},
                                       {4090, 20},
                                       {4110, 100'000},
                                       {104'100, 30},
                                       {300'000, 70'000},
                                       {1, 9000}}) {
    std::string read(size, ' ');
    input.Seek(position);
    input.Read(read.data(), size);
    EXPECT_TRUE(read == bytes.substr(position, size)) << "at " << position;
    EXPECT_EQ(input.position(), position + size);
  }
}

TEST_F(InputTest, ReadsLinesFromAnyEditor) {
  Input input(WriteFile("f", "\xEF\xBB\xBFone\r\n\n" + std::string(9000, 'x') + "\nlast"));
  std::vector<std::string> lines;
  for (std::string line; input.ReadLine(line);) lines.push_back(line);
  EXPECT_THAT(lines, testing::ElementsAre("one", "", std::string(9000, 'x'), "last"));
}

TEST_F(InputTest, AllocatesOnlyForValuesThatExist) {
  for (const std::string& name : {WriteFile("f", "12345678"), std::string("printf 12345678 |")}) {
    EXPECT_THAT([&] { Input(name).ReadArray<float>(size_t{1} << 40); },
                FailsWith("expected 4398046511104 bytes but found 8"));
  }
  EXPECT_EQ(Input("head -c 6000000 /dev/zero |").ReadArray<int>(1'500'000).size(), 1'500'000);
}

TEST_F(InputTest, KnowsWhatCanBeReadTwice) {
  ASSERT_EQ(mkfifo(Path("fifo").c_str(), 0600), 0);
  EXPECT_TRUE(CanReadTwice(WriteFile("f", "")));
  EXPECT_TRUE(CanReadTwice("cat f |"));
  EXPECT_FALSE(CanReadTwice("-"));
  EXPECT_FALSE(CanReadTwice(Path("fifo")));
}

// Ignores SIGPIPE, as RunMain does.
class PipeTest : public SandboxTest {
 protected:
  ~PipeTest() override { std::signal(SIGPIPE, previous_); }

 private:
  sighandler_t previous_ = std::signal(SIGPIPE, SIG_IGN);
};

TEST_F(PipeTest, ReportsAFailureInAnyStage) {
  for (const std::string command :
       {"false", "false | cat | head", "false | yes | head -1", "(false | yes) | head -1",
        "false | cat; echo more", "for i in 1 2; do test $i = 2; done", "false | cat && true"}) {
    EXPECT_THAT([&] { ReadAll(command + " |"); }, FailsWith(command, "status 1"));
  }
  EXPECT_THAT([] { ReadAll("yes | head -1; exit 3 |"); }, FailsWith("status 3"));
  EXPECT_THAT([] { ReadAll("no-such-program 2>/dev/null |"); }, FailsWith("status 127", "PATH"));
  EXPECT_THAT([] { ReadAll("kill -KILL $$ |"); }, FailsWith("status 137"));
}

TEST_F(PipeTest, ForgivesSigpipeOnlyWhenALaterStageHadEnough) {
  EXPECT_EQ(ReadAll("yes | cat | head -1 |"), "y\n");
  EXPECT_EQ(ReadAll("(yes | head -1) |"), "y\n");
  EXPECT_EQ(ReadAll("yes | head -1; false || echo n |"), "y\nn\n");
  EXPECT_THAT([] { ReadAll("true | sh -c 'kill -PIPE $$' |"); }, FailsWith("status 141"));
}

TEST_F(PipeTest, BlamesTheCommandForShortData) {
  EXPECT_THAT([] { Input("printf abc; exit 4 |").ReadArray<int>(1); }, FailsWith("status 4"));
}

TEST_F(PipeTest, CloseChecksACommandWhoseDataWereAllUsed) {
  Input input("echo a; exit 5 |");
  EXPECT_EQ(input.Get(), 'a');
  EXPECT_THAT([&] { input.Close(); }, FailsWith("status 5"));
}

TEST_F(PipeTest, ClosingEarlyNeitherFailsNorWaits) {
  Input input("echo abc; sleep 1000; false |");
  EXPECT_EQ(input.Get(), 'a');
  EXPECT_NO_THROW(input.Close());
}

TEST_F(PipeTest, LeaksNoDescriptorIntoACommand) {
  const std::string before = ReadAll("ls /proc/self/fd |");
  const Input pipe("yes |");
  const Input file(WriteFile("f", ""));
  const Output output(Path("g"));
  EXPECT_EQ(ReadAll("ls /proc/self/fd |"), before);
}

TEST_F(PipeTest, ChecksEveryStageOfAnOutput) {
  const std::string megabytes(4 << 20, 'x');
  WriteAll("| cat | cat >" + Path("f"), megabytes);
  EXPECT_EQ(ReadFile("f").size(), megabytes.size());
  WriteAll("| cat | head -c 2 >" + Path("f"), megabytes);
  EXPECT_EQ(ReadFile("f"), "xx");
  EXPECT_THAT([&] { WriteAll("| false | cat", megabytes); }, FailsWith("false | cat", "status 1"));
  EXPECT_THAT([] { WriteAll("| cat >/dev/null; exit 6", "x"); }, FailsWith("status 6"));
}

TEST_F(PipeTest, AnAbandonedCommandNeverSeesTheEndOfItsInput) {
  ASSERT_EQ(mkfifo(Path("fifo").c_str(), 0600), 0);
  std::optional<Output> output;
  output.emplace("| cat | (echo started; cat; echo finished) >" + Path("fifo"));
  Input report(Path("fifo"));
  std::string line;
  ASSERT_TRUE(report.ReadLine(line));
  output.reset();
  EXPECT_FALSE(report.ReadLine(line)) << line;
}

using OutputTest = SandboxTest;

TEST_F(OutputTest, ReplacesAFileOnlyAtCloseAndKeepsItsMode) {
  const std::string path = WriteFile("f", "old");
  fs::permissions(path, fs::perms(0640));
  Output output(path);
  output.Write("new");
  output.Finish();
  EXPECT_EQ(ReadFile("f"), "old");
  output.Close();
  EXPECT_EQ(ReadFile("f"), "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms(0640));
}

TEST_F(OutputTest, LeavesNothingWithoutClose) {
  CheckWritable(Path("f"));
  Output(Path("f")).Write(std::string(200'000, 'x'));
  EXPECT_TRUE(fs::is_empty(Path("")));
}

TEST_F(OutputTest, KeepsSymbolicLinks) {
  WriteFile("store/old", "old");
  for (const std::string name : {"old", "missing"}) {
    fs::create_symlink("store/" + name, Path(name));
    WriteAll(Path(name), "new");
    EXPECT_TRUE(fs::is_symlink(Path(name)));
    EXPECT_EQ(ReadFile("store/" + name), "new");
  }
}

TEST_F(OutputTest, NamesThePathThatCannotBeWritten) {
  const std::string path = Path("no-folder/f");
  EXPECT_THAT([&] { CheckWritable(path); }, FailsWith(path, "does not exist"));
  EXPECT_THAT([&] { CheckWritable(Path("")); }, FailsWith("is a folder"));
  EXPECT_THAT([&] { WriteAll(path, "x"); }, FailsWith(path, "does not exist"));
  EXPECT_THAT([] { WriteAll("/dev/full", "x"); }, FailsWith("/dev/full", "No space"));
  EXPECT_THAT([] { WriteAll("cat |", "x"); }, FailsWith("'| command'"));
  EXPECT_THAT([&] { WriteAll(Path("f:12"), "x"); }, FailsWith("offset"));
}

}  // namespace
}  // namespace doppio
