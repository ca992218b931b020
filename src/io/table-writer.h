// Public header. Writing Kaldi's tables to `ark:`, `ark,scp:` and `scp:` specifiers.
#pragma once

#include <memory>
#include <string_view>

#include "io/codec.h"
#include "io/specifier.h"

namespace doppio {

namespace untyped {

/// Internal: the writer below, less its type.
class TableWriter {
 public:
  static std::unique_ptr<TableWriter> Open(std::string_view wspecifier, Encoder encode);
  virtual ~TableWriter() = default;

  virtual void Write(std::string_view key, const void* value) = 0;
  virtual void Finish() = 0;
  virtual void Close() = 0;
};

}  // namespace untyped

/// An entry for a pipe is sent at once, unless the specifier says `nf`. With `scp:`, where each
/// entry has a file of its own, that file appears at once.
template <typename T>
class TableWriter {
 public:
  explicit TableWriter(std::string_view wspecifier)
      : table_(untyped::TableWriter::Open(wspecifier, untyped::Encode<T>)) {}

  void Write(std::string_view key, const T& value) { table_->Write(key, &value); }

  /// Optional, for tables that belong together; see Output::Finish().
  void Finish() { table_->Finish(); }

  /// Makes the files appear. A writer that is destroyed without it leaves old files as they were.
  void Close() { table_->Close(); }

 private:
  std::unique_ptr<untyped::TableWriter> table_;
};

}  // namespace doppio
