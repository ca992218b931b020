#include "base/text.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <numeric>
#include <type_traits>

#include "base/error.h"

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

std::string ExplainWrapping(std::string_view start, std::string_view file) {
  using namespace std::string_view_literals;
  struct Wrapping {
    std::string_view signature;
    std::string_view name;
    std::string_view command;
  };
  static constexpr Wrapping kWrappings[] = {
      {"\x1F\x8B", "compressed with gzip", "gunzip -c"},
      {"\xFD\x37zXZ", "compressed with xz", "xz -dc"},
      {"\x28\xB5\x2F\xFD", "compressed with zstd", "zstd -dc"},
      {"BZh91AY&SY", "compressed with bzip2", "bunzip2 -c"},
      {"PK\x03\x04", "compressed with zip", "unzip -p"},
      {"\xFF\xFE\0\0"sv, "in UTF-32", "iconv -f UTF-32 -t UTF-8"},
      {"\xFF\xFE", "in UTF-16", "iconv -f UTF-16 -t UTF-8"},
      {"\xFE\xFF", "in UTF-16", "iconv -f UTF-16 -t UTF-8"}};
  for (const auto& [signature, name, command] : kWrappings) {
    if (start.starts_with(signature)) {
      return fmt::format("the data are {}; read them through '{} {} |'", name, command,
                         ShellQuoted(file));
    }
  }
  return "";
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
  for (const unsigned char c : text.substr(0, kLongest)) {
    quoted += c >= ' ' && c <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", c);
  }
  return quoted + (text.size() > kLongest ? "...'" : "'");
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
