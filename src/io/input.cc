#include "io/input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <zlib.h>

#include <chrono>
#include <cstring>
#include <mutex>

#include "base/error.h"
#include "base/text-checks.h"
#include "base/text.h"
#include "io/command.h"
#include "io/declared-outputs.h"
#include "io/descriptor.h"
#include "io/filename.h"

namespace doppio {
namespace {

// A read asks for a page after a seek or a large object, where more would be wasted or copied
// twice, and for twice as much each time that small reads use the buffer up.
constexpr size_t kLeastReadAhead = 4 << 10;
constexpr size_t kMostReadAhead = 64 << 10;
// From this size on, a read bypasses the buffer.
constexpr size_t kLargeRead = 16 << 10;
// How often a wait for a pipe looks whether it should give up.
constexpr int kPollMs = 50;

// Objects may follow one another on stdin, each read by an Input of its own, so what one has
// buffered and not used goes to the next.
std::vector<char> ExchangeUnusedStdin(std::vector<char> bytes) {
  static std::mutex mutex;
  static std::vector<char> unused;
  const std::scoped_lock lock(mutex);
  return std::exchange(unused, std::move(bytes));
}

}  // namespace

/// The descriptor behind an Input, without a buffer.
class Input::Source {
 public:
  Source(const Filename& filename, const InputOptions& options) : cancelled_(options.cancelled) {
    if (filename.kind == Filename::Kind::kFile) {
      OpenFile(filename.text);
    } else if (filename.kind == Filename::Kind::kCommand) {
      descriptor_ =
          command_.emplace(filename.text, Command::Direction::kFromCommand, options.lends_stdin)
              .descriptor();
    }
  }

  /// zlib passes plain bytes through.
  void Unzip() {
    unzipped_.reset(gzdopen(fcntl(descriptor_, F_DUPFD_CLOEXEC, 0), "r"));
    Require(unzipped_ != nullptr, "can't read: {}", LastSystemError());
  }

  std::optional<int64_t> size() const { return size_; }
  bool is_command() const { return command_.has_value(); }
  bool is_stdin() const { return !command_ && !file_.is_open(); }

  /// Reads up to `bytes`, at `position` if this is a regular file; 0 at the end.
  size_t Read(char* destination, size_t bytes, int64_t position) {
    if (unzipped_ && !stream_ended_) {
      if (const size_t count = ReadUnzipped(destination, bytes); count > 0) return count;
    }
    while (!stream_ended_) {
      if (!size_) WaitForData();
      const ssize_t count = size_ ? pread(descriptor_, destination, bytes, position)
                                  : read(descriptor_, destination, bytes);
      if (count < 0) {
        if (errno != EINTR && errno != EAGAIN) Fail("can't read: {}", LastSystemError());
      } else if (count > 0 || size_) {
        return count;
      } else {
        stream_ended_ = true;
      }
    }
    // Checking here makes a failed command the reported cause, and not the data that it cut short.
    if (command_) command_->Wait();
    return 0;
  }

  /// Discards a command's output for a moment, and throws if the command fails meanwhile.
  void GiveCommandTimeToFail() {
    if (!command_) return;
    using Clock = std::chrono::steady_clock;
    const auto deadline = Clock::now() + std::chrono::milliseconds(500);
    std::vector<char> discarded(kMostReadAhead);
    while (!stream_ended_ && !is_cancelled() && Clock::now() < deadline) {
      if (IsReadable(kPollMs))
        stream_ended_ = read(descriptor_, discarded.data(), discarded.size()) == 0;
    }
    if (stream_ended_) command_->Wait();
  }

 private:
  void OpenFile(const std::string& path) {
    file_ = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    descriptor_ = file_.number();
    struct stat status{};
    if (!file_.is_open() || fstat(descriptor_, &status) != 0) {
      Fail("can't open {}: {}", path, LastSystemError());
    }
    Require(!S_ISDIR(status.st_mode), "can't read {}: it is a folder", path);
    if (S_ISREG(status.st_mode)) size_ = status.st_size;
  }

  size_t ReadUnzipped(char* destination, size_t bytes) {
    const size_t count = gzfread(destination, 1, bytes, unzipped_.get());
    int status = Z_OK;
    gzerror(unzipped_.get(), &status);
    Require(status != Z_ERRNO, "can't read: {}", LastSystemError());
    Require(status == Z_OK, "the data are compressed with gzip, and are cut short or damaged");
    stream_ended_ = count == 0;
    return count;
  }

  void WaitForData() const {
    do {
      Require(!is_cancelled(), "reading was cancelled");
    } while (!IsReadable(cancelled_ != nullptr ? kPollMs : -1));
  }

  bool IsReadable(int timeout_ms) const {
    pollfd request{.fd = descriptor_, .events = POLLIN};
    return poll(&request, 1, timeout_ms) > 0;
  }

  bool is_cancelled() const { return cancelled_ != nullptr && *cancelled_; }

  const std::atomic<bool>* cancelled_;
  Descriptor file_;
  std::optional<Command> command_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> unzipped_{nullptr, gzclose};
  int descriptor_ = STDIN_FILENO;
  std::optional<int64_t> size_;
  bool stream_ended_ = false;
};

Input::Input(std::string_view rxfilename, const std::atomic<bool>* cancelled)
    : Input(rxfilename, InputOptions{.cancelled = cancelled}) {}

Input::Input(std::string_view rxfilename, const InputOptions& options)
    : name_(rxfilename), read_ahead_(kLeastReadAhead) {
  const Filename filename =
      options.is_path ? Filename{Filename::Kind::kFile, name_} : ParseRxfilename(rxfilename);
  RequireNotOutput(rxfilename);
  source_ = std::make_unique<Source>(filename, options);
  size_ = source_->size();
  if (source_->is_stdin()) {
    name_ = "standard input";
    buffer_ = ExchangeUnusedStdin({});
    next_ = buffer_.data();
    end_ = next_ + buffer_.size();
    end_position_ = std::ssize(buffer_);
  }
  if (filename.offset) InContext(name_, [&] { Seek(*filename.offset); });
  if (options.unzips && end_position_ == 0) source_->Unzip();
}

Input::Input(std::vector<char> bytes)
    : name_("memory"),
      buffer_(std::move(bytes)),
      next_(buffer_.data()),
      end_(next_ + buffer_.size()),
      end_position_(std::ssize(buffer_)),
      read_ahead_(kLeastReadAhead) {}

Input::~Input() { Release(); }

bool Input::is_command() const { return source_ && source_->is_command(); }

void Input::Seek(int64_t position) {
  if (!size_) Fail("an offset needs a regular file");
  Require(position <= *size_, "the offset {} is beyond the end of the file, which has {} bytes",
          position, *size_);
  const int64_t before_end = end_position_ - position;
  if (before_end >= 0 && before_end <= end_ - buffer_.data()) {
    next_ = end_ - before_end;
    return;
  }
  next_ = end_ = buffer_.data();
  end_position_ = position;
  read_ahead_ = kLeastReadAhead;
}

size_t Input::Fetch(char* destination, size_t bytes) {
  const size_t count = source_ ? source_->Read(destination, bytes, end_position_) : 0;
  end_position_ += static_cast<int64_t>(count);
  return count;
}

bool Input::Fill(size_t bytes) {
  while (buffered() < bytes) {
    const size_t kept = buffered();
    if (kept > 0 && next_ != buffer_.data()) std::memmove(buffer_.data(), next_, kept);
    if (buffer_.size() < kept + read_ahead_) buffer_.resize(kept + read_ahead_);
    next_ = buffer_.data();
    end_ = next_ + kept;

    const size_t count = Fetch(end_, read_ahead_);
    if (count == 0) return false;
    end_ += count;
    read_ahead_ = std::min(2 * read_ahead_, kMostReadAhead);
  }
  return true;
}

void Input::SkipWhiteSpace() {
  while (IsSpace(Peek())) Skip(1);
}

void Input::SkipByteOrderMark() {
  if (Peek() != 0xEF) return;
  const std::string_view ahead = Lookahead(3);
  Skip(ahead.size() - WithoutByteOrderMark(ahead).size());
}

size_t Input::ReadUpTo(void* destination, size_t bytes) {
  char* const out = static_cast<char*>(destination);
  size_t done = 0;
  while (done < bytes) {
    size_t count = 0;
    if (buffered() == 0 && bytes - done >= kLargeRead) {
      next_ = end_ = buffer_.data();  // its bytes no longer end at end_position_
      read_ahead_ = kLeastReadAhead;
      count = Fetch(out + done, bytes - done);
    } else {
      count = Lookahead(1).copy(out + done, bytes - done);
      Skip(count);
    }
    if (count == 0) break;
    done += count;
  }
  return done;
}

void Input::RequireComplete(size_t expected, size_t found) {
  Require(found >= expected, "the data are cut short: expected {} bytes but found {}", expected,
          found);
}

void Input::RequireRemaining(size_t bytes) const {
  if (size_) RequireComplete(bytes, std::max<int64_t>(*size_ - position(), 0));
}

bool Input::ReadLine(std::string& line) {
  line.clear();
  SkipByteOrderMark();
  if (Peek() == kEnd) return false;
  for (std::string_view ahead = Lookahead(1); !ahead.empty(); ahead = Lookahead(1)) {
    const std::string_view part = ahead.substr(0, ahead.find('\n'));
    line += part;
    Require(line.size() <= kLongestLine, "a line can have at most {} bytes", kLongestLine);
    Skip(part.size());
    if (part.size() < ahead.size()) {
      Skip(1);
      break;
    }
  }
  while (line.ends_with('\r')) line.pop_back();
  Require(Trim(line).find('\r') == std::string::npos, "{}", kLoneReturnMessage);
  return true;
}

std::string Input::Diagnose(std::string_view place, const std::exception& error) {
  try {
    if (source_) source_->GiveCommandTimeToFail();
  } catch (const CommandFailure& failure) {
    return failure.what();
  }
  return fmt::format("{}: {}", place, error.what());
}

void Input::Close() {
  if (is_command()) SkipWhiteSpace();  // reaching the end checks the command's status
  Release();
}

void Input::Release() {
  if (source_ && source_->is_stdin()) ExchangeUnusedStdin({next_, end_});
  source_.reset();
  next_ = end_;
}

void RejectWrapped(Input& input) {
  // No text starts with these bytes, so a pipe is then worth waiting for.
  const int first = input.Peek();
  const std::string cause = ExplainWrapping(input.Lookahead(first == 0x1F || first > 0xFD ? 2 : 1),
                                            input.size() ? std::string_view(input.name()) : "FILE");
  if (!cause.empty()) throw Error(cause);
}

bool CanReadTwice(std::string_view rxfilename) {
  const Filename filename = ParseRxfilename(rxfilename);
  if (filename.kind != Filename::Kind::kFile) return filename.kind == Filename::Kind::kCommand;
  // A missing file is left for the first reading to report.
  struct stat status{};
  return stat(filename.text.c_str(), &status) != 0 || S_ISREG(status.st_mode);
}

}  // namespace doppio
