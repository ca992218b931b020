// Public header. Reading Kaldi's tables from `ark:` and `scp:` specifiers.
#pragma once

#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/codec.h"
#include "io/specifier.h"
#include "io/table-entry.h"

namespace doppio {

// Internal: the readers below, less their types. They are documented there.
namespace untyped {

class SequentialReader {
 public:
  static std::unique_ptr<SequentialReader> Open(std::string_view rspecifier, Decoder decode);
  virtual ~SequentialReader() = default;

  virtual const std::string& name() const = 0;
  virtual std::optional<Entry> Next() = 0;
  virtual std::string Skip() {
    std::optional<Entry> entry = Next();
    return entry ? std::move(entry->key) : "";
  }
  virtual std::optional<double> Progress() const = 0;
  virtual void Cancel() = 0;
  virtual void Close() = 0;
};

class RandomAccessReader {
 public:
  static std::unique_ptr<RandomAccessReader> Open(std::string_view rspecifier, Decoder decode);
  virtual ~RandomAccessReader() = default;

  virtual const std::string& name() const = 0;
  /// Null if the table has no such key. Unless `keep`, the caller becomes the only owner.
  virtual Value Find(const std::string& key, bool keep) = 0;
  virtual void Cancel() = 0;
  virtual void Close() = 0;
};

}  // namespace untyped

/// Reads a table from first to last: `for (auto& [key, value] : SequentialReader<T>(spec))`.
/// Reaching the end closes the table and checks its pipe. Errors name the file and the key.
template <typename T>
class SequentialReader {
 public:
  explicit SequentialReader(std::string_view rspecifier)
      : table_(untyped::SequentialReader::Open(rspecifier, untyped::Decode<T>)) {}

  /// What to call this table in a message.
  const std::string& name() const { return table_->name(); }

  /// The next entry, or nothing at the end.
  std::optional<TableEntry<T>> Next() {
    std::optional<untyped::Entry> entry = table_->Next();
    if (!entry) return std::nullopt;
    return TableEntry<T>{std::move(entry->key), untyped::Unwrap<T>(entry->value)};
  }

  /// Passes over the next entry, and returns its key, or "" at the end. In a script that is cheap,
  /// because its object is not read.
  std::string Skip() { return table_->Skip(); }

  /// The share of the table read so far, from 0 to 1; nothing for a pipe.
  std::optional<double> Progress() const { return table_->Progress(); }

  /// Makes a Next() that waits for a pipe throw, now or later. Any thread may call this.
  void Cancel() { table_->Cancel(); }

  /// Stops early, on purpose.
  void Close() { table_->Close(); }

  /// Enough of an iterator for a range-based for.
  class Iterator {
   public:
    explicit Iterator(SequentialReader& reader) : reader_(&reader), entry_(reader.Next()) {}

    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the loop has compared with the end.
    TableEntry<T>& operator*() { return *entry_; }
    void operator++() { entry_ = reader_->Next(); }
    bool operator==(std::default_sentinel_t) const { return !entry_; }

   private:
    SequentialReader* reader_;
    std::optional<TableEntry<T>> entry_;
  };

  Iterator begin() { return Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }

 private:
  std::unique_ptr<untyped::SequentialReader> table_;
};

/// Looks entries up by key. A script, or an archive in a regular file, costs memory for its keys
/// alone. Entries from a pipe are kept until Take() or the flags `cs` and `o` let them go, and
/// asking for one after that is an error.
template <typename T>
class RandomAccessReader {
 public:
  explicit RandomAccessReader(std::string_view rspecifier)
      : table_(untyped::RandomAccessReader::Open(rspecifier, untyped::Decode<T>)) {}

  const std::string& name() const { return table_->name(); }

  /// The value for `key`, valid until the next call, or null if the table has none.
  const T* Find(const std::string& key) {
    return static_cast<const T*>(table_->Find(key, /*keep=*/true).get());
  }

  /// Hands the value over and forgets it, so that memory stays flat when each key is wanted once.
  std::optional<T> Take(const std::string& key) {
    const untyped::Value value = table_->Find(key, /*keep=*/false);
    if (!value) return std::nullopt;
    return untyped::Unwrap<T>(value);
  }

  /// Makes a call that waits for a pipe throw, now or later. Any thread may call this.
  void Cancel() { table_->Cancel(); }

  /// Reads what is left of an archive, so that damage, a repeated key or a failed pipe is noticed.
  void Close() { table_->Close(); }

 private:
  std::unique_ptr<untyped::RandomAccessReader> table_;
};

/// Whether opening the table again gives its entries again; stdin and FIFOs don't.
inline bool CanReadTableTwice(std::string_view rspecifier) {
  return CanReadTwice(ParseReadSpecifier(rspecifier).rxfilename);
}

}  // namespace doppio
