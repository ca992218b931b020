// Public header.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace doppio {

/// Buffered bytes from a Kaldi rxfilename: a file, `file:offset`, `-` or `command |`.
class Input {
 public:
  static constexpr int kEnd = -1;

  explicit Input(std::string_view rxfilename);
  /// Ends a command that is still running, without looking at its status.
  ~Input();

  /// What to call this input in a message.
  const std::string& name() const;

  /// The next byte, or kEnd. Meeting the end of a pipe whose command has failed throws.
  int Peek();
  int Get();
  /// Reads exactly `bytes` bytes, or throws with the numbers expected and found.
  void Read(void* destination, size_t bytes);
  /// Reads a line without its LF or CRLF; false at the end.
  bool ReadLine(std::string& line);

  /// Checks every stage of a pipe. Closing before the end is no failure.
  void Close();
};

/// Whether opening `rxfilename` again gives its bytes again; stdin and FIFOs don't.
bool CanReadTwice(std::string_view rxfilename);

}  // namespace doppio
