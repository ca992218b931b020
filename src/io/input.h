// Public header.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace doppio {

/// Internal.
struct InputOptions {
  const std::atomic<bool>* cancelled = nullptr;
  bool lends_stdin = true;  // to a command
  bool unzips = false;      // what gzip has compressed. Such an input is read to its end
  bool is_path = false;     // and so no command, offset or standard input, whatever it looks like
};

/// Buffered bytes from a Kaldi rxfilename: a file, `file:offset`, `-` or `command |`. No call waits
/// for more of a pipe than it was asked for.
class Input {
 public:
  static constexpr int kEnd = -1;

  /// Another thread may set `*cancelled` to make a read that waits for a pipe throw.
  explicit Input(std::string_view rxfilename, const std::atomic<bool>* cancelled = nullptr);
  /// Internal.
  Input(std::string_view rxfilename, const InputOptions& options);
  /// From memory.
  explicit Input(std::vector<char> bytes);
  /// Ends a command that is still running, without looking at its status.
  ~Input();

  /// What to call this input in a message.
  const std::string& name() const { return name_; }

  /// The offset of the next byte in the file or stream.
  int64_t position() const { return end_position_ - static_cast<int64_t>(buffered()); }
  /// The size of a regular file. Only an input that has one can Seek().
  std::optional<int64_t> size() const { return size_; }
  bool is_command() const;
  /// Costs nothing if the buffer holds that position.
  void Seek(int64_t position);

  /// The next byte, or kEnd. Meeting the end of a pipe whose command has failed throws.
  int Peek() { return next_ != end_ || Fill(1) ? static_cast<unsigned char>(*next_) : kEnd; }
  int Get() { return next_ != end_ || Fill(1) ? static_cast<unsigned char>(*next_++) : kEnd; }

  /// Shows what is buffered, which is `bytes` or more unless the input ends first. The view lasts
  /// until the next call other than Skip().
  std::string_view Lookahead(size_t bytes) {
    if (buffered() < bytes) Fill(bytes);
    return {next_, buffered()};
  }
  /// Passes over bytes that Lookahead() has shown.
  void Skip(size_t bytes) { next_ += bytes; }
  void SkipWhiteSpace();
  void SkipByteOrderMark();

  /// Reads exactly `bytes` bytes, or throws with the numbers expected and found.
  void Read(void* destination, size_t bytes) {
    RequireComplete(bytes, ReadUpTo(destination, bytes));
  }
  /// Returns the number of bytes read, which is less than `bytes` only at the end.
  size_t ReadUpTo(void* destination, size_t bytes);
  /// Reads `count` bare values. The count may come from a damaged header, so memory is allocated
  /// only for values that turn out to exist.
  template <typename T>
  std::vector<T> ReadArray(size_t count);
  /// Throws as Read() would if this is a file with fewer than `bytes` left.
  void RequireRemaining(size_t bytes) const;

  /// Reads a line without its LF or CRLF and without a byte order mark; false at the end.
  /// Throws if it is longer than 16 MiB.
  bool ReadLine(std::string& line);

  /// The message for an error that reading met at `place`. Garbage often comes from a command that
  /// is about to fail, so one gets half a second to do that, and is then named as the cause.
  /// Reading can't go on afterwards.
  std::string Diagnose(std::string_view place, const std::exception& error);

  /// Checks every stage of a pipe of which only white space is left. Closing before that is no
  /// failure: the command is ended and its status does not count.
  void Close();

 private:
  class Source;

  size_t buffered() const { return end_ - next_; }
  /// Reads until `bytes` are buffered; false if the input ends first.
  bool Fill(size_t bytes);
  /// One read of the source; 0 at the end.
  size_t Fetch(char* destination, size_t bytes);
  void Release();
  static void RequireComplete(size_t expected, size_t found);

  std::string name_;
  std::unique_ptr<Source> source_;  // null after Close()
  std::optional<int64_t> size_;
  std::vector<char> buffer_;
  char* next_ = nullptr;
  char* end_ = nullptr;
  int64_t end_position_ = 0;  // the offset of end_ in the file or stream
  size_t read_ahead_;
};

template <typename T>
std::vector<T> Input::ReadArray(size_t count) {
  RequireRemaining(count * sizeof(T));
  // A file has just vouched for the count. A pipe earns its memory by filling what it has.
  constexpr size_t kFirstStep = (1 << 20) / sizeof(T);
  std::vector<T> values;
  while (values.size() < count) {
    const size_t have = values.size();
    values.resize(size_ ? count : std::min(count, std::max(4 * have, kFirstStep)));
    const size_t wanted = (values.size() - have) * sizeof(T);
    const size_t found = ReadUpTo(values.data() + have, wanted);
    if (found < wanted) RequireComplete(count * sizeof(T), have * sizeof(T) + found);
  }
  return values;
}

/// Throws, with the cure, if what comes next is compressed or in UTF-16.
void RejectWrapped(Input& input);

/// Whether opening `rxfilename` again gives its bytes again; stdin and FIFOs don't.
bool CanReadTwice(std::string_view rxfilename);

}  // namespace doppio
