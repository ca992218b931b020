#include "base/log.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>

#include "base/error.h"
#include "base/log-control.h"
#include "base/version.h"

namespace doppio {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";

std::mutex log_mutex;
std::string program_name = "doppio";
std::string status_line;
std::ofstream log_copy;
std::string log_copy_name;
std::string log_copy_error;
std::vector<std::string> warnings;
std::atomic<int> verbosity = 0;
std::atomic<bool> muted = false;
std::atomic<bool> brief = false;

// One write for each message, so that the stages of a pipe don't mix their lines.
void Emit(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void Write(std::string_view text, bool to_stderr, bool to_copy) {
  if (muted) return;
  const std::scoped_lock lock(log_mutex);
  if (to_stderr)
    Emit(fmt::format("{}{}{}", status_line.empty() ? "" : kEraseLine, text, status_line));
  if (to_copy && log_copy.is_open() && !(log_copy << text << std::flush)) {
    log_copy_error = std::strerror(errno);  // a lost log is no reason to lose the work
    log_copy.close();
  }
}

/// No log has a zero byte, and recordings, archives and models all do.
bool IsBinaryFile(const std::string& path) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return false;
  std::string start(4096, ' ');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return start.find('\0') != std::string::npos;
}

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

const std::string& ProgramName() { return program_name; }

void SetProgramName(std::string_view name) { program_name = name; }

int Verbosity() { return verbosity; }

void SetVerbosity(int level) { verbosity = level; }

void CopyLogTo(const std::string& path, bool appends) {
  const std::scoped_lock lock(log_mutex);
  Require(appends || !IsBinaryFile(path), "--log-file would overwrite {}, which is no log", path);
  log_copy_name = path;
  log_copy = std::ofstream(path, appends ? std::ios::app : std::ios::trunc);
  Require(log_copy.is_open(), "can't write the log {}: {}", path, std::strerror(errno));
}

void RequireWholeLogCopy() {
  const std::scoped_lock lock(log_mutex);
  Require(log_copy_error.empty(), "can't write the log {}: {}", log_copy_name, log_copy_error);
}

void MuteLog(bool is_muted) { muted = is_muted; }

void SetBriefLog(bool is_brief) { brief = is_brief; }

void LogLine(std::string_view level, std::string_view message) {
  constexpr size_t kMostWarningsKept = 100;
  const bool is_warning = level == "WARNING";
  if (is_warning) {
    const std::scoped_lock lock(log_mutex);
    if (warnings.size() < kMostWarningsKept) warnings.emplace_back(message);
  }
  Write(fmt::format("{} ({}[doppio-{}]) {}\n", level, program_name, kVersion, message),
        /*to_stderr=*/is_warning || !brief, /*to_copy=*/true);
}

void LogText(std::string_view text) { Write(text, /*to_stderr=*/!brief, /*to_copy=*/true); }

void LogBriefly(std::string_view text) { Write(text, /*to_stderr=*/brief, /*to_copy=*/false); }

std::vector<std::string> TakeWarnings() {
  const std::scoped_lock lock(log_mutex);
  return std::exchange(warnings, {});
}

bool LogIsTerminal() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

void ShowStatusLine(std::string_view line) {
  const std::scoped_lock lock(log_mutex);
  if (muted || (line.empty() && status_line.empty())) return;
  status_line = line.substr(0, TerminalWidth() - 1);  // a line that wraps can't be erased
  Emit(fmt::format("{}{}", kEraseLine, status_line));
}

}  // namespace doppio
