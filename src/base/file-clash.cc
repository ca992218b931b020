#include "base/file-clash.h"

#include <filesystem>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace doppio {
namespace {

namespace fs = std::filesystem;

/// All that an argument could name: itself, what follows a specifier's flags, which may be a list
/// of two, and what precedes an offset.
std::vector<std::string_view> Readings(std::string_view argument) {
  std::vector<std::string_view> names = {argument};
  if (const size_t colon = argument.find(':'); colon != std::string_view::npos) {
    const std::string_view rest = argument.substr(colon + 1);
    names = Split(rest, ",");
    names.insert(names.end(), {argument, rest});
    const bool has_offset = argument.find_last_not_of("0123456789") == argument.rfind(':');
    if (has_offset) names.push_back(argument.substr(0, argument.rfind(':')));
  }
  return names;
}

bool IsStandardOutput(std::string_view name) { return name == "-" || name == "/dev/stdout"; }

bool IsSameFile(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  if (fs::exists(a, ignored))
    return fs::is_regular_file(a, ignored) && fs::equivalent(a, b, ignored);
  const auto whole = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  return !whole(a).empty() && whole(a) == whole(b);
}

}  // namespace

void RequireNoClash(std::string_view flag, const std::string& value,
                    std::span<const std::string> inputs, std::span<const std::string> outputs) {
  const auto check = [&](std::string_view written, const std::string& other, bool is_output) {
    for (const std::string_view name : Readings(other)) {
      if (IsStandardOutput(written)) {
        Require(!is_output || !IsStandardOutput(name), "{}={} would mix with the output {}", flag,
                value, other);
      } else {
        Require(!IsSameFile(written, name), "{}={} would overwrite {}", flag, value, other);
      }
    }
  };
  if (value.empty() || value.find('|') != std::string::npos) return;
  for (const std::string_view written : Readings(value)) {
    for (const std::string& input : inputs) check(written, input, /*is_output=*/false);
    for (const std::string& output : outputs) check(written, output, /*is_output=*/true);
  }
}

}  // namespace doppio
