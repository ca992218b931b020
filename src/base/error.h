// Public header. Libraries throw Error; only RunMain prints it.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace doppio {

/// A failure that the user can mend. The message says where, what was found, what was expected
/// and, where we know, what to try.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The reader of our standard output has left. RunMain cleans up and then dies of SIGPIPE, which
/// tells the shell that this stage of the pipe did nothing wrong.
class BrokenPipe : public std::runtime_error {
 public:
  BrokenPipe() : std::runtime_error("the reader of standard output has left") {}
};

template <typename... Args>
[[noreturn]] void Fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void Require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) [[unlikely]] {
    Fail(format, std::forward<Args>(args)...);
  }
}

/// Runs `body` and puts "<place>: " in front of any Error that it throws.
template <typename Body>
decltype(auto) InContext(std::string_view place, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    Fail("{}: {}", place, error.what());
  }
}

}  // namespace doppio
