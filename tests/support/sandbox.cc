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

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
#endif

// Ends a command that hangs. Training is many times slower under a sanitizer.
constexpr int kCommandSeconds = kSanitized ? 1200 : 300;

}  // namespace

std::optional<fs::path> FindKaldi() {
  const char* chosen = std::getenv("KALDI_BIN");
  fs::path folder = chosen != nullptr ? fs::absolute(chosen) : BuildFolder() / "kaldi/bin";
  if (!fs::exists(folder / "nnet-train-frmshuff")) return std::nullopt;
  return folder;
}

std::string MemoryCap(int megabytes) {
  return kSanitized ? "" : fmt::format("ulimit -v {}000; ", megabytes);
}

std::string MpiLauncher(int ranks) {
  // As root, on few cores, by shared memory alone, and without looking for other hardware.
  const std::string set_up =
      "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 "
      "OMPI_MCA_btl=self,vader OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_odls_base_sigkill_timeout=0 "
      "OMP_NUM_THREADS=1; ";
  return set_up +
         (ranks == 0 ? "" : fmt::format("mpirun --oversubscribe --bind-to none -n {}", ranks));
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
      "timeout {3} bash -o pipefail -c {4} </dev/null >.stdout 2>.stderr",
      ShellQuoted(FindKaldi().value_or("").string()), ShellQuoted((BuildFolder() / "bin").string()),
      ShellQuoted(folder_.string()), kCommandSeconds, ShellQuoted(command));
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

bool SandboxTest::HasMpi() const {
  return Shell("command -v mpirun && test -e \"$DOPPIO_BIN/../lib/libdoppio-mpi.so\"").status == 0;
}

void KaldiTest::SetUp() {
  if (!FindKaldi()) GTEST_SKIP() << "Kaldi's programs were not found; set KALDI_BIN";
}

}  // namespace doppio
