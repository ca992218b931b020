#include "io/staged-file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cstdio>

#include "base/error.h"

namespace doppio {
namespace {

constexpr mode_t kNewFileMode = 0666;  // less the umask

void RequireSuccess(int result) {
  if (result != 0) throw Error(LastSystemError());
}

}  // namespace

template <typename Create>
void StagedFile::ClaimTemporaryName(Create create) {
  static std::atomic<int> count = 0;
  while (temporary_.empty()) {
    const auto name = target_.parent_path() / fmt::format(".doppio-{}-{}.tmp", getpid(), count++);
    if (create(name.c_str())) {
      temporary_ = name;
    } else if (errno != EEXIST) {
      Fail("can't make a file in {}: {}", target_.parent_path().string(), LastSystemError());
    }
  }
}

StagedFile::StagedFile(std::filesystem::path target) : target_(std::move(target)) {
  const std::filesystem::path folder = target_.parent_path();
  struct stat old{};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  if (replaces) {
    RequireSuccess(access(target_.c_str(), W_OK));  // renaming would get round a read-only mode
  } else {
    if (errno != ENOENT) throw Error(LastSystemError());
    Require(access(folder.c_str(), F_OK) == 0, "the folder {} does not exist", folder.string());
  }

  // Commit() needs /proc to give a name to a file that has none.
  if (access("/proc/self/fd", F_OK) == 0) {
    file_ = Descriptor(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode));
  }
  if (!file_.is_open()) {
    ClaimTemporaryName([&](const char* name) {
      file_ = Descriptor(open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kNewFileMode));
      return file_.is_open();
    });
  }
  if (replaces) {
    // Only root may give a file away, and some file systems keep neither owner nor mode.
    [[maybe_unused]] const int refused = fchown(descriptor(), old.st_uid, old.st_gid);
    fchmod(descriptor(), old.st_mode & ACCESSPERMS);
  }
}

StagedFile::~StagedFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void StagedFile::Sync() {
  // EINVAL means that the file system has no such operation.
  if (fdatasync(descriptor()) != 0 && errno != EINVAL) throw Error(LastSystemError());
}

void StagedFile::Commit() {
  // A link can't replace a file, so a file without a name takes a temporary one first.
  const std::string self = fmt::format("/proc/self/fd/{}", descriptor());
  ClaimTemporaryName([&](const char* name) {
    return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
  });
  file_.Close();
  RequireSuccess(std::rename(temporary_.c_str(), target_.c_str()));
  temporary_.clear();
}

}  // namespace doppio
