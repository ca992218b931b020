// A temporary folder in which tests keep files and run programs.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace doppio {

struct CommandResult {
  int status;  // 128 + the signal, if one ended the command
  std::string out;
  std::string err;
};

/// The folder of Kaldi's programs: $KALDI_BIN, or else kaldi/bin in the build folder.
std::optional<std::filesystem::path> FindKaldi();

/// The start of a command that limits its address space, unless a sanitizer needs that.
std::string MemoryCap(int megabytes);

/// The start of a command that runs a program on `ranks` ranks here. For 0, it only sets MPI up.
std::string MpiLauncher(int ranks);

/// A fixture with an empty folder that goes when the test ends.
class SandboxTest : public testing::Test {
 protected:
  SandboxTest();
  ~SandboxTest() override;

  /// The absolute path of a file in the folder.
  std::string Path(std::string_view name) const;
  /// Returns the file's path.
  std::string WriteFile(std::string_view name, std::string_view bytes) const;
  std::string ReadFile(std::string_view name) const;
  bool Exists(std::string_view name) const;

  /// Runs bash with pipefail in the folder. doppio's programs are first on PATH, $KALDI is the
  /// folder of Kaldi's, and $SOURCE is the root of the source tree.
  CommandResult Shell(std::string_view command) const;
  /// The same, and throws with the command's stderr unless its status is 0.
  CommandResult Succeed(std::string_view command) const;
  /// Expects a non-zero status that is no crash, and returns stderr.
  std::string Failure(std::string_view command) const;

  bool HasMpi() const;

 private:
  std::filesystem::path folder_;
};

/// A sandbox for comparisons with Kaldi; its tests are skipped where Kaldi is missing.
class KaldiTest : public SandboxTest {
 protected:
  void SetUp() override;
};

}  // namespace doppio
