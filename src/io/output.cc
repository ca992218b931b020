#include "io/output.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <filesystem>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "io/command.h"
#include "io/descriptor.h"
#include "io/filename.h"
#include "io/staged-file.h"

namespace doppio {
namespace {

namespace fs = std::filesystem;

// Where a path leads once its symbolic links are followed.
struct Destination {
  fs::path path;
  std::optional<int> descriptor;  // for /dev/stdout and /dev/fd/N, which we already have open
  bool is_special = false;        // a device, FIFO or socket
};

Destination Resolve(const std::string& name) {
  constexpr int kMostLinks = 40;  // as in the kernel
  std::error_code missing;
  fs::path path = fs::absolute(name);
  const fs::file_status status = fs::status(path, missing);
  Require(!fs::is_directory(status), "it is a folder");
  for (int links = 0; fs::is_symlink(path, missing); ++links) {
    Require(links < kMostLinks, "its symbolic links form a loop");
    if (fs::equivalent(path.parent_path(), "/proc/self/fd", missing)) {
      return {.path = path, .descriptor = ParseNumber<int>(path.filename().string())};
    }
    path = path.parent_path() / fs::read_symlink(path);
  }
  if (fs::is_other(status)) return {.path = name, .is_special = true};
  return {.path = path};
}

// Runs `body`, whose errors give a reason alone, and says which output they are about.
template <typename Body>
void Writing(std::string_view name, const Body& body) {
  try {
    body();
  } catch (const CommandFailure&) {
    throw;
  } catch (const Error& error) {
    Fail("can't write {}: {}", name, error.what());
  }
}

}  // namespace

/// The descriptor behind an Output, without a buffer.
class Output::Sink {
 public:
  explicit Sink(const Filename& filename) {
    if (filename.kind == Filename::Kind::kFile) {
      Open(Resolve(filename.text));
    } else if (filename.kind == Filename::Kind::kCommand) {
      descriptor_ = command_.emplace(filename.text, Command::Direction::kToCommand).descriptor();
    }
  }

  explicit Sink(std::string* memory) : memory_(memory), descriptor_(-1) {}

  bool is_stream() const { return !file_; }

  bool is_pipe() const {
    struct stat status{};
    return fstat(descriptor_, &status) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
  }

  void Write(std::string_view bytes) {
    Require(!finished_, "it is closed");
    if (memory_ != nullptr) *memory_ += std::exchange(bytes, {});
    if (bytes.size() >= kWidePipeBytes && !std::exchange(is_widened_, true)) WidenPipe(descriptor_);
    while (!bytes.empty() && !command_had_enough_) {
      const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
      if (count >= 0) {
        bytes.remove_prefix(count);
      } else {
        RecoverFromFailedWrite();
      }
    }
  }

  void Finish() {
    if (finished_) return;
    if (command_) command_->Wait();
    if (file_) file_->Sync();
    special_.Close();
    finished_ = true;
  }

  void Commit() {
    if (file_ && !committed_) file_->Commit();
    committed_ = true;
  }

 private:
  void Open(const Destination& destination) {
    if (destination.descriptor) {
      descriptor_ = *destination.descriptor;
    } else if (destination.is_special) {
      special_ = Descriptor(open(destination.path.c_str(), O_WRONLY | O_CLOEXEC));
      if (!special_.is_open()) throw Error(LastSystemError());
      descriptor_ = special_.number();
    } else {
      descriptor_ = file_.emplace(destination.path).descriptor();
    }
  }

  void RecoverFromFailedWrite() {
    if (errno == EAGAIN) {  // an inherited descriptor may be non-blocking
      pollfd request{.fd = descriptor_, .events = POLLOUT};
      poll(&request, 1, -1);
    } else if (errno == EPIPE && command_) {
      command_->Wait();
      command_had_enough_ = true;  // it succeeded without the rest, as `| head` does
    } else if (errno == EPIPE && descriptor_ == STDOUT_FILENO) {
      throw BrokenPipe();
    } else if (errno != EINTR) {
      throw Error(LastSystemError());
    }
  }

  std::string* memory_ = nullptr;
  // At most one of these three owns descriptor_; an inherited one has no owner.
  std::optional<StagedFile> file_;
  std::optional<Command> command_;
  Descriptor special_;
  int descriptor_ = STDOUT_FILENO;
  bool is_widened_ = false;
  bool command_had_enough_ = false;
  bool finished_ = false;
  bool committed_ = false;
};

Output::Output(std::string_view wxfilename) : Output(wxfilename, /*is_path=*/false) {}

Output::Output(std::string_view name, bool is_path) {
  const Filename filename =
      is_path ? Filename{Filename::Kind::kFile, std::string(name)} : ParseWxfilename(name);
  name_ = filename.kind == Filename::Kind::kStandardStream ? "standard output" : name;
  Writing(name_, [&] { sink_ = std::make_unique<Sink>(filename); });
}

Output::Output(std::string* bytes) : name_("memory"), sink_(std::make_unique<Sink>(bytes)) {}

Output::~Output() = default;

bool Output::is_stream() const { return sink_->is_stream(); }

bool Output::is_pipe() const { return sink_->is_pipe(); }

void Output::Send(std::string_view bytes) {
  Writing(name_, [&] { sink_->Write(bytes); });
  flushed_ += std::ssize(bytes);
}

void Output::WriteLarge(std::string_view bytes) {
  Flush();
  if (bytes.size() < kBufferBytes) {
    buffer_ = bytes;
  } else {
    Send(bytes);
  }
}

void Output::Flush() {
  if (buffer_.empty()) return;
  Send(buffer_);
  buffer_.clear();
}

void Output::Finish() {
  Flush();
  Writing(name_, [&] { sink_->Finish(); });
}

void Output::Close() {
  Finish();
  Writing(name_, [&] { sink_->Commit(); });
}

void WriteBytes(std::string_view wxfilename, std::string_view bytes) {
  Output output(wxfilename);
  output.Write(bytes);
  output.Close();
}

void CheckWritable(std::string_view wxfilename) {
  const Filename filename = ParseWxfilename(wxfilename);
  if (filename.kind != Filename::Kind::kFile) return;
  Writing(wxfilename, [&] {
    const Destination destination = Resolve(filename.text);
    if (destination.is_special) {
      // Opening a FIFO would wait for its reader, and closing it would send the reader away.
      if (access(destination.path.c_str(), W_OK) != 0) throw Error(LastSystemError());
    } else if (!destination.descriptor) {
      const StagedFile trial(destination.path);
    }
  });
}

}  // namespace doppio
