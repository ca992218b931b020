// Public header. Writing Kaldi's tables to `ark:`, `ark,scp:` and `scp:` specifiers.
#pragma once

#include <string_view>

#include "io/codec.h"

namespace doppio {

template <typename T>
class TableWriter {
 public:
  explicit TableWriter(std::string_view wspecifier);

  void Write(std::string_view key, const T& value);

  /// Makes the files appear. A writer that is destroyed without it leaves old files as they were.
  void Close();
};

}  // namespace doppio
