#include "base/log.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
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
std::atomic<int> verbosity = 0;
std::atomic<bool> muted = false;

// One write for each message, so that the stages of a pipe don't mix their lines.
void Emit(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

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
  log_copy = std::ofstream(path, appends ? std::ios::app : std::ios::trunc);
  Require(log_copy.is_open(), "can't write the log {}: {}", path, std::strerror(errno));
}

void MuteLog(bool is_muted) { muted = is_muted; }

void LogLine(std::string_view level, std::string_view message) {
  LogText(fmt::format("{} ({}[doppio-{}]) {}\n", level, program_name, kVersion, message));
}

void LogText(std::string_view text) {
  if (muted) return;
  const std::scoped_lock lock(log_mutex);
  Emit(fmt::format("{}{}{}", status_line.empty() ? "" : kEraseLine, text, status_line));
  if (log_copy.is_open() && !(log_copy << text << std::flush)) {
    log_copy.close();  // a lost log is no reason to lose the work
    Emit(fmt::format("{}: can't write the log file: {}\n", program_name, std::strerror(errno)));
  }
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
