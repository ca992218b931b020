// Ownership of POSIX file descriptors.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

namespace doppio {

/// Closes a file descriptor when it goes. Every descriptor of ours is opened with O_CLOEXEC, since
/// another thread may start a command at any moment.
class Descriptor {
 public:
  Descriptor() = default;
  /// A negative `number`, from a call that failed, gives a descriptor that is not open.
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { Close(); }

  int number() const { return number_; }
  bool is_open() const { return number_ >= 0; }

  void Close() {
    if (is_open()) close(std::exchange(number_, -1));
  }

 private:
  int number_ = -1;
};

/// The most that Linux grants by default. The usual 64 KiB are less than one utterance, which makes
/// the two sides take turns.
inline constexpr int kWidePipeBytes = 1 << 20;

/// A refusal, as for a descriptor that is no pipe, costs only speed.
inline void WidenPipe(int descriptor) { fcntl(descriptor, F_SETPIPE_SZ, kWidePipeBytes); }

/// The system's words for errno.
inline std::string LastSystemError() { return std::generic_category().message(errno); }

}  // namespace doppio
