// Public header. Reading Kaldi's tables from `ark:` and `scp:` specifiers.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/codec.h"

namespace doppio {

template <typename T>
struct TableEntry {
  std::string key;
  T value;
};

/// Reads a table from first to last: `for (auto& [key, value] : SequentialReader<T>(spec))`.
/// Reaching the end closes the table and checks its pipe. Errors name the file and the key.
template <typename T>
class SequentialReader {
 public:
  explicit SequentialReader(std::string_view rspecifier);

  /// What to call this table in a message.
  const std::string& name() const;

  /// The next entry, or nothing at the end.
  std::optional<TableEntry<T>> Next();

  /// The share of the table read so far, from 0 to 1; nothing for a pipe.
  std::optional<double> Progress() const;

  /// Stops early, on purpose.
  void Close();
};

/// Looks entries up by key.
template <typename T>
class RandomAccessReader {
 public:
  explicit RandomAccessReader(std::string_view rspecifier);

  const std::string& name() const;

  /// The value for `key`, valid until the next call, or null if the table has none.
  const T* Find(const std::string& key);

  /// Hands the value over and forgets it, so that memory stays flat when each key is wanted once.
  std::optional<T> Take(const std::string& key);

  /// Reads what is left of an archive, so that damage, a repeated key or a failed pipe is noticed.
  void Close();
};

/// Whether opening the table again gives its entries again; stdin and FIFOs don't.
bool CanReadTableTwice(std::string_view rspecifier);

}  // namespace doppio
