// Archives: a key, a space and an object, over and over.
#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <string>

#include "io/codec.h"
#include "io/input.h"
#include "io/key-index.h"
#include "io/specifier.h"
#include "io/table-entry.h"

namespace doppio {

/// Reads an archive's entries in order, and remembers where each stood.
class ArchiveReader {
 public:
  ArchiveReader(const ReadSpecifier& specifier, untyped::Decoder decode,
                const std::atomic<bool>* cancelled);

  const Input& input() const { return input_; }

  /// Nothing at the end. Damage throws, unless the specifier is permissive; then it is the end.
  std::optional<untyped::Entry> Next();

  /// Whether Next() has returned this key.
  bool HasPassed(const std::string& key) const { return keys_.Find(key).has_value(); }

  /// Whether Reread() works, as it does in a regular file.
  bool can_reread() const { return input_.size().has_value(); }
  /// Reads the value of a passed key again, without disturbing Next().
  untyped::Value Reread(const std::string& key);

 private:
  /// Empty at the end.
  std::string ReadKey();
  void Remember(const std::string& key, int64_t offset);
  std::string Describe(const Error& error, const std::string& key);

  Input input_;
  untyped::Decoder decode_;
  bool permissive_;
  const std::atomic<bool>* cancelled_;
  bool ended_ = false;
  std::string last_key_;
  KeyIndex keys_;
  std::deque<int64_t> offsets_;  // of their objects
};

}  // namespace doppio
