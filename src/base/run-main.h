// How a program ends. RunMain itself is public, and declared in command-line.h.
#pragma once

#include <string_view>

namespace doppio {

/// Ends the program without an error message, as after --help.
struct ExitRequest {
  int status;
};

/// Prints "program: error: message", even on a muted or brief log.
void ReportError(std::string_view message);

}  // namespace doppio
