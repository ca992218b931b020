// Replacing a file all at once.
#pragma once

#include <filesystem>

#include "io/descriptor.h"

namespace doppio {

/// A new file that takes the place of `target` at Commit(), with the old one's permissions. Where
/// the file system allows, it has no name until then, so that not even SIGKILL leaves it behind.
/// Errors give the reason alone; the caller names the file.
class StagedFile {
 public:
  /// `target` is absolute, and is a regular file or missing.
  explicit StagedFile(std::filesystem::path target);
  ~StagedFile();

  int descriptor() const { return file_.number(); }

  /// Waits until the bytes are on the disk. A network file system may report a full disk only now.
  void Sync();
  void Commit();

 private:
  /// Tries names in the target's folder until `create` succeeds with one.
  template <typename Create>
  void ClaimTemporaryName(Create create);

  std::filesystem::path target_;
  std::filesystem::path temporary_;  // empty while the file has no name of its own
  Descriptor file_;
};

}  // namespace doppio
