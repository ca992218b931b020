// Public header. Everything here goes to stderr, in whole lines, from any thread.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

namespace doppio {

const std::string& ProgramName();

/// The value of --verbose.
int Verbosity();

/// Writes "LEVEL (program[doppio-version]) message". Kaldi's scripts count on there being two
/// fields in front of the message.
void LogLine(std::string_view level, std::string_view message);

/// Writes lines that end in a newline as they are, such as a table.
void LogText(std::string_view text);

template <typename... Args>
void Log(fmt::format_string<Args...> format, Args&&... args) {
  LogLine("LOG", fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void Warn(fmt::format_string<Args...> format, Args&&... args) {
  LogLine("WARNING", fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace doppio
