// Where the log goes, and the line of progress below it.
#pragma once

#include <string>
#include <string_view>

namespace doppio {

void SetProgramName(std::string_view name);
void SetVerbosity(int level);

/// From now on, also writes everything but the status line to the file at `path`.
void CopyLogTo(const std::string& path, bool appends = false);

/// While the log is muted, nothing is written.
void MuteLog(bool is_muted);

/// Whether stderr is a terminal that can redraw a line.
bool LogIsTerminal();

/// Shows `line` on the terminal's last row until the next call; an empty one clears it.
void ShowStatusLine(std::string_view line);

}  // namespace doppio
