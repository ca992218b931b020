// Public header. Splitting, quoting and numbers; nothing here depends on the locale.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace doppio {

inline constexpr std::string_view kWhiteSpace = " \t\n\r\f\v";

constexpr bool IsSpace(int c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

std::string_view Trim(std::string_view text);

/// `text` without a leading UTF-8 byte order mark.
std::string_view WithoutByteOrderMark(std::string_view text);

/// The non-empty fields between any of the `separators`.
std::vector<std::string_view> Split(std::string_view text,
                                    std::string_view separators = kWhiteSpace);

/// Lowers the ASCII letters.
std::string ToLower(std::string_view text);

/// `text` in quotes for a message: cut if long, and with \xNN for the bytes of what can't be seen
/// or is not UTF-8.
std::string Quoted(std::string_view text);

/// `text` as one word of a shell command.
std::string ShellQuoted(std::string_view text);

/// "; did you mean 'x'?" for the candidate nearest to `word`, or nothing if none is near.
std::string Suggestion(std::string_view word, std::span<const std::string> candidates);

/// The place of `word` among `words`. If it has none, the error names `source`, such as a flag.
int ChooseWord(std::string_view source, std::string_view word,
               std::span<const std::string_view> words);

/// The same for an enum whose values are in the order of `words`.
template <typename Enum>
Enum Choose(std::string_view source, std::string_view word,
            std::span<const std::string_view> words) {
  return static_cast<Enum>(ChooseWord(source, word, words));
}

/// 1234567 as "1,234,567".
std::string Grouped(int64_t count);

/// "1:3:5" or "1,3,5". Throws an Error that shows any other word.
std::vector<int> ParsePositiveList(std::string_view text);

/// Reads the whole of `text` as an int, int64_t, uint64_t, float or double, or throws an Error that
/// shows it. Reals may be "inf" or "nan".
template <typename Number>
Number ParseNumber(std::string_view text);

}  // namespace doppio
