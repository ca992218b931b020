#include "base/file-clash.h"

#include <filesystem>

#include "base/error.h"
#include "base/text.h"

namespace doppio {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> early_inputs;

void AddPossibleFiles(std::string_view word, std::vector<std::string>& files) {
  files.emplace_back(word);
  const size_t colon = word.find(':');
  if (colon == std::string_view::npos) return;
  files.emplace_back(word.substr(colon + 1));
  for (const std::string_view name : Split(word.substr(colon + 1), ",")) files.emplace_back(name);
  files.emplace_back(WholeOf(word));
}

/// Roughly as a shell splits it. An option's value counts as a word.
std::vector<std::string> WordsOfCommand(std::string_view command) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (const char c : command) {
    if (quote != 0 ? c == quote : c == '\'' || c == '"') {
      quote = quote != 0 ? 0 : c;
    } else if (quote == 0 &&
               (IsSpace(c) || std::string_view("|;&<()=").find(c) != std::string::npos)) {
      if (!words.back().empty() && !words.back().ends_with('>')) words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  return words;
}

bool IsStandardOutput(std::string_view name) { return name == "-" || name == "/dev/stdout"; }

}  // namespace

std::string_view WholeOf(std::string_view location) {
  if (location.ends_with(']')) location = location.substr(0, location.rfind('['));
  const size_t colon = location.find_last_not_of("0123456789");
  const bool has_offset =
      colon != std::string_view::npos && location[colon] == ':' && colon + 1 < location.size();
  return has_offset ? location.substr(0, colon) : location;
}

std::vector<std::string> PossibleFiles(std::string_view argument) {
  std::vector<std::string> files;
  if (argument.find('|') == std::string_view::npos) {
    AddPossibleFiles(argument, files);
  } else {
    for (const std::string& word : WordsOfCommand(argument)) AddPossibleFiles(word, files);
    std::erase(files, "-");  // the command's own
  }
  return files;
}

std::vector<std::string> RedirectedFiles(std::string_view command) {
  std::vector<std::string> files;
  for (const std::string& word : WordsOfCommand(command)) {
    const size_t sign = word.find('>');
    if (sign != std::string::npos) files.push_back(word.substr(sign + 1));
  }
  return files;
}

bool IsSameFile(const std::string& a, const std::string& b) {
  std::error_code ignored;
  if (fs::exists(a, ignored))
    return fs::is_regular_file(a, ignored) && fs::equivalent(a, b, ignored);
  const auto whole = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  return !whole(a).empty() && whole(a) == whole(b);
}

void RequireNoClash(std::string_view flag, const std::string& value,
                    std::span<const std::string> inputs, std::span<const std::string> outputs) {
  const auto check = [&](const std::string& written, const std::string& other, bool is_output) {
    for (const std::string& name : PossibleFiles(other)) {
      if (IsStandardOutput(written)) {
        Require(!is_output || !IsStandardOutput(name), "{}={} would mix with the output {}", flag,
                value, other);
      } else {
        Require(!IsSameFile(written, name), "{}={} would overwrite {}", flag, value, other);
      }
    }
  };
  if (value.empty() || value.find('|') != std::string::npos) return;
  for (const std::string& written : PossibleFiles(value)) {
    if (written.ends_with("/dev/null")) continue;  // also as a table
    for (const std::string& input : inputs) check(written, input, /*is_output=*/false);
    for (const std::string& output : outputs) check(written, output, /*is_output=*/true);
  }
}

void NoteEarlyInput(const std::string& path) { early_inputs.push_back(path); }

const std::vector<std::string>& EarlyInputs() { return early_inputs; }

}  // namespace doppio
