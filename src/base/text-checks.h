// What all readers of text refuse, and how they say so.
#pragma once

#include <string>
#include <string_view>

namespace doppio {

/// In bytes, of a line that is read whole: in a script, transcript, lexicon or prototype.
inline constexpr size_t kLongestLine = 16 << 20;

inline constexpr std::string_view kLoneReturnMessage =
    "a line ends in a carriage return alone; convert the file with tr '\\r' '\\n'";

/// Why bytes that start like `start` are neither UTF-8 text nor Kaldi's binary, with the cure for a
/// file of this name. Empty if nothing shows that.
std::string ExplainWrapping(std::string_view start, std::string_view file);

}  // namespace doppio
