// Public header.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace doppio {

/// Buffered bytes to a Kaldi wxfilename: a file, `-` or `| command`. A regular file is written
/// under a temporary name and appears, whole, at Close(); until then an old file stays as it was.
class Output {
 public:
  explicit Output(std::string_view wxfilename);
  /// Without Close(), discards a temporary file.
  ~Output();

  const std::string& name() const;

  void Write(std::string_view bytes);
  void Flush();
  /// Throws unless everything is safely written and every stage of a pipe succeeded.
  void Close();
};

/// Throws now if `wxfilename` could not be written later, as when its folder is missing. Changes
/// nothing and starts no command.
void CheckWritable(std::string_view wxfilename);

}  // namespace doppio
