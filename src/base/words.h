// Words as people write them. Every reader of transcripts, lexicons and language models goes
// through Normalised(), so that words which look the same are the same bytes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace doppio {

inline constexpr std::string_view kUtf8Advice =
    "convert the file, as with: iconv -f WINDOWS-1252 -t UTF-8";

bool IsUtf8(std::string_view text);

/// `line` in Unicode's composed form (NFC), with ' ' for each space beyond ASCII and without marks
/// that can't be seen, such as soft hyphens. Throws unless it is one line of UTF-8.
std::string Normalised(std::string_view line);
/// For names from files that may have any bytes.
inline std::string NormalisedIfUtf8(std::string_view name) {
  return IsUtf8(name) ? Normalised(name) : std::string(name);
}

/// The words of Normalised(line).
std::vector<std::string> SplitWords(std::string_view line);

// These take normalised words.

/// Its code points.
std::vector<std::string> SplitCharacters(std::string_view word);
/// The same for all words that differ only in case.
std::string FoldCase(std::string_view word);
std::string WithoutOuterPunctuation(std::string_view word);
bool HasOnlyLetters(std::string_view word);

/// The bytes of the character that `text` starts with, or 0 if a terminal would not show what it
/// is.
size_t VisibleCharacterBytes(std::string_view text);

}  // namespace doppio
