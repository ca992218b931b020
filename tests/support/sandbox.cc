#include "support/sandbox.h"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/error.h"
#include "base/text.h"

namespace doppio {
namespace {

namespace fs = std::filesystem;

// Test programs stand in <build>/tests.
fs::path BuildFolder() { return fs::canonical("/proc/self/exe").parent_path().parent_path(); }

}  // namespace

std::optional<fs::path> FindKaldi() {
  const char* chosen = std::getenv("KALDI_BIN");
  fs::path folder = chosen != nullptr ? fs::absolute(chosen) : BuildFolder() / "kaldi/bin";
  if (!fs::exists(folder / "nnet-train-frmshuff")) return std::nullopt;
  return folder;
}

SandboxTest::SandboxTest() {
  std::string pattern = fs::temp_directory_path() / "doppio-test-XXXXXX";
  Require(mkdtemp(pattern.data()) != nullptr, "can't make the folder {}", pattern);
  folder_ = pattern;
}

SandboxTest::~SandboxTest() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

std::string SandboxTest::Path(std::string_view name) const { return folder_ / name; }

std::string SandboxTest::WriteFile(std::string_view name, std::string_view bytes) const {
  fs::create_directories((folder_ / name).parent_path());
  std::ofstream(Path(name), std::ios::binary) << bytes;
  return Path(name);
}

std::string SandboxTest::ReadFile(std::string_view name) const {
  const std::ifstream file(Path(name), std::ios::binary);
  Require(file.is_open(), "the test expected a file {}", name);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

bool SandboxTest::Exists(std::string_view name) const { return fs::exists(folder_ / name); }

CommandResult SandboxTest::Shell(std::string_view command) const {
  // Tests are started from the root of the source tree.
  const std::string line = fmt::format(
      "export SOURCE=\"$PWD\" KALDI={0} DOPPIO_BIN={1} PATH={1}:\"$PATH\"; "
      "export XDG_CACHE_HOME={1}/../cache; "
      "unset DOPPIO_USE_GPU DOPPIO_PRECISION; cd {2} && "
      "timeout 300 bash -o pipefail -c {3} </dev/null >.stdout 2>.stderr",
      ShellQuoted(FindKaldi().value_or("").string()), ShellQuoted((BuildFolder() / "bin").string()),
      ShellQuoted(folder_.string()), ShellQuoted(command));
  const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
  CommandResult result{.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                       .out = ReadFile(".stdout"),
                       .err = ReadFile(".stderr")};
  fs::remove(folder_ / ".stdout");
  fs::remove(folder_ / ".stderr");
  return result;
}

CommandResult SandboxTest::Succeed(std::string_view command) const {
  CommandResult result = Shell(command);
  Require(result.status == 0, "status {} from: {}\n{}", result.status, command, result.err);
  return result;
}

std::string SandboxTest::Failure(std::string_view command) const {
  const CommandResult result = Shell(command);
  EXPECT_THAT(result.status, testing::AnyOf(1, 2, 255)) << command << "\n" << result.err;
  return result.err;
}

void KaldiTest::SetUp() {
  if (!FindKaldi()) GTEST_SKIP() << "Kaldi's programs were not found; set KALDI_BIN";
}

}  // namespace doppio
