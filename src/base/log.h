// Public header. Everything here goes to stderr, in whole lines, from any thread.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

namespace doppio {

const std::string& ProgramName();
void SetProgramName(std::string_view name);

/// The value of --verbose.
int Verbosity();
void SetVerbosity(int level);

/// From now on, also writes everything but the status line to the file at `path`.
void CopyLogTo(const std::string& path, bool appends = false);

/// While the log is muted, nothing below writes anything.
void MuteLog(bool is_muted);

/// Writes "LEVEL (program[doppio-version]) message". Kaldi's scripts count on there being two
/// fields in front of the message.
void LogLine(std::string_view level, std::string_view message);

/// Writes lines that end in a newline as they are, such as a table.
void LogText(std::string_view text);

/// Whether stderr is a terminal that can redraw a line.
bool LogIsTerminal();

/// Shows `line` on the terminal's last row until the next call; an empty one clears it.
void ShowStatusLine(std::string_view line);

template <typename... Args>
void Log(fmt::format_string<Args...> format, Args&&... args) {
  LogLine("LOG", fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void Warn(fmt::format_string<Args...> format, Args&&... args) {
  LogLine("WARNING", fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace doppio
