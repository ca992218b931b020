// Script files: lines of a key and the place where its object stands.
#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "io/codec.h"
#include "io/declared-outputs.h"
#include "io/input.h"
#include "io/key-index.h"

namespace doppio {

struct ScriptLine {
  int64_t number;  // from 1
  std::string key;
  std::string location;
};

/// Reads a script line by line. Blank lines are skipped, and a repeated key is an error.
class ScriptReader {
 public:
  explicit ScriptReader(std::string_view rxfilename, const std::atomic<bool>* cancelled = nullptr)
      : input_(rxfilename, cancelled) {}

  const Input& input() const { return input_; }

  std::optional<ScriptLine> Next();

  /// Next(), for a script whose objects are inputs. Throws if one is also an output.
  std::optional<ScriptLine> NextInput();

  /// Of the lines that Next() has returned: their keys, and the line number of each.
  const KeyIndex& keys() const { return keys_; }
  int64_t LineOf(size_t key) const { return lines_[key]; }

 private:
  ScriptLine Parse(std::string_view line);
  std::string Place() const;

  Input input_;
  int64_t line_number_ = 0;
  KeyIndex keys_;
  std::deque<int64_t> lines_;
  LocationGuard guard_;
};

/// Reads the objects that a script's lines point at. Neighbouring lines mostly point into the same
/// archive, which therefore stays open.
class ScriptLoader {
 public:
  ScriptLoader(std::string script_name, untyped::Decoder decode, bool permissive,
               const std::atomic<bool>* cancelled)
      : script_name_(std::move(script_name)),
        decode_(decode),
        permissive_(permissive),
        cancelled_(cancelled) {}

  /// If the object can't be read, throws; or, when permissive, warns and returns null.
  untyped::Value Load(const ScriptLine& line);

 private:
  untyped::Value Read(std::string_view location);
  untyped::Value ReadFromArchive(const std::string& path, int64_t offset, std::string_view range);

  std::string script_name_;
  untyped::Decoder decode_;
  bool permissive_;
  const std::atomic<bool>* cancelled_;
  std::optional<Input> archive_;
};

}  // namespace doppio
