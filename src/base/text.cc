#include "base/text.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <numeric>
#include <type_traits>

#include "base/error.h"
#include "base/words.h"

namespace doppio {
namespace {

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view Trim(std::string_view text) {
  while (!text.empty() && IsSpace(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsSpace(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

std::vector<std::string_view> Split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> fields;
  size_t begin = text.find_first_not_of(separators);
  while (begin != std::string_view::npos) {
    const size_t end = text.find_first_of(separators, begin);
    fields.push_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(separators, end);
  }
  return fields;
}

std::string ToLower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return lower;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 80;
  std::string quoted = "'";
  for (size_t shown = 0; shown < kLongest && !text.empty(); ++shown) {
    const size_t bytes = VisibleCharacterBytes(text);
    quoted += bytes > 0 ? std::string(text.substr(0, bytes))
                        : fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    text.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return quoted + (text.empty() ? "'" : "...'");
}

std::string ShellQuoted(std::string_view text) {
  constexpr std::string_view kSafe =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%";
  if (!text.empty() && text.find_first_not_of(kSafe) == std::string_view::npos) {
    return std::string(text);
  }
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string Suggestion(std::string_view word, std::span<const std::string> candidates) {
  const std::string lower = ToLower(word);
  const auto distance = [&](const std::string& other) {
    return EditDistance(lower, ToLower(other));
  };
  const auto nearest = std::ranges::min_element(candidates, {}, distance);
  if (nearest == candidates.end() || distance(*nearest) > 1 + word.size() / 3) return "";
  return fmt::format("; did you mean '{}'?", *nearest);
}

int ChooseWord(std::string_view source, std::string_view word,
               std::span<const std::string_view> words) {
  const auto found = std::ranges::find(words, word);
  if (found != words.end()) return static_cast<int>(found - words.begin());
  std::string choices;
  for (const std::string_view choice : words) choices += fmt::format("{}|", choice);
  choices.pop_back();
  Fail("{}: expected {} but found {}", source, choices, Quoted(word));
}

std::string Grouped(int64_t count) {
  if (count > -1000 && count < 1000) return std::to_string(count);
  return fmt::format("{},{:03}", Grouped(count / 1000), std::abs(count % 1000));
}

template <typename Number>
Number ParseNumber(std::string_view text) {
  const bool has_plus = text.starts_with('+') && !text.starts_with("+-");
  const char* end = text.data() + text.size();
  Number value{};
  const auto [stop, status] = std::from_chars(text.data() + (has_plus ? 1 : 0), end, value);
  if (status == std::errc() && stop == end) return value;

  if (status == std::errc::result_out_of_range && stop == end) {
    if constexpr (std::is_same_v<Number, float>) {
      // Text written from doubles may hold values that are zero as floats.
      const auto wide = ParseNumber<double>(text);
      if (wide > -1 && wide < 1) return static_cast<float>(wide);
    }
    Fail("{} is out of range", Quoted(text));
  }
  const bool has_comma = std::is_floating_point_v<Number> && stop != end && *stop == ',';
  Fail("expected {} but found {}{}", std::is_integral_v<Number> ? "an integer" : "a number",
       Quoted(text), has_comma ? "; the decimal separator is a point" : "");
}

template int ParseNumber(std::string_view);
template int64_t ParseNumber(std::string_view);
template uint64_t ParseNumber(std::string_view);
template float ParseNumber(std::string_view);
template double ParseNumber(std::string_view);

std::vector<int> ParsePositiveList(std::string_view text) {
  std::vector<int> numbers;
  for (const std::string_view word : Split(text, ":,")) {
    numbers.push_back(ParseNumber<int>(word));
    Require(numbers.back() > 0, "expected a positive number but found {}", word);
  }
  return numbers;
}

}  // namespace doppio
