// Public header.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace doppio {

/// Buffered bytes to a Kaldi wxfilename: a file, `-` or `| command`. A regular file is written
/// under a temporary name and appears, whole, at Close(); until then an old file stays as it was.
/// Devices and FIFOs are written through, and a symbolic link keeps pointing at its target.
/// Errors name the output. The process is expected to ignore SIGPIPE, as RunMain arranges.
class Output {
 public:
  explicit Output(std::string_view wxfilename);
  /// Internal. With `is_path`, the name is no command or standard output, whatever it looks like.
  Output(std::string_view name, bool is_path);
  /// Appends to `*bytes`, which must outlive this.
  explicit Output(std::string* bytes);
  /// Without Close(), discards a temporary file or ends a command.
  ~Output();

  const std::string& name() const { return name_; }

  /// The number of bytes written so far.
  int64_t position() const { return flushed_ + static_cast<int64_t>(buffer_.size()); }

  /// Whether a reader sees the bytes before Close(), as with anything but a regular file.
  bool is_stream() const;
  /// Whether that reader is another program, behind a pipe or a socket.
  bool is_pipe() const;

  void Write(std::string_view bytes) {
    if (buffer_.size() + bytes.size() > kBufferBytes) return WriteLarge(bytes);
    buffer_ += bytes;
  }
  void Flush();

  /// All of Close() but for making a file appear. Outputs that belong together are each finished
  /// before any is closed, so that a full disk replaces none of them.
  void Finish();
  /// Throws unless everything is safely written and every stage of a pipe succeeded.
  void Close();

 private:
  class Sink;
  static constexpr size_t kBufferBytes = 64 << 10;

  void WriteLarge(std::string_view bytes);
  void Send(std::string_view bytes);

  std::string name_;
  std::unique_ptr<Sink> sink_;
  std::string buffer_;
  int64_t flushed_ = 0;
};

/// Opens, writes and closes.
void WriteBytes(std::string_view wxfilename, std::string_view bytes);

/// Throws now if `wxfilename` could not be written later, as when its folder is missing. Changes
/// nothing and starts no command.
void CheckWritable(std::string_view wxfilename);

}  // namespace doppio
