// The syntax of Kaldi's extended file names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace doppio {

struct Filename {
  enum class Kind { kFile, kStandardStream, kCommand };

  Kind kind;
  std::string text;               // the path or the command
  std::optional<int64_t> offset;  // of `path:123`
};

/// Both throw, with the likely cure, if the name is not valid in that direction.
Filename ParseRxfilename(std::string_view rxfilename);
Filename ParseWxfilename(std::string_view wxfilename);

/// Where an object stands, and which part of it is wanted.
struct Location {
  std::string_view rxfilename;
  std::string_view range;  // without its brackets; empty for the whole
};

/// Splits `a.ark:17[0:9]` into `a.ark:17` and `0:9`.
Location ParseLocation(std::string_view location);

}  // namespace doppio
