// Where the log goes, and the line of progress below it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace doppio {

void SetProgramName(std::string_view name);
void SetVerbosity(int level);

/// From now on, also writes everything but the status line to the file at `path`.
void CopyLogTo(const std::string& path, bool appends = false);
/// Throws if some of the log could not be written there.
void RequireWholeLogCopy();

/// While the log is muted, nothing is written.
void MuteLog(bool is_muted);

/// While the log is brief, stderr gets only warnings and what LogBriefly() is given. The copy gets
/// the usual log.
void SetBriefLog(bool is_brief);
/// Does nothing unless the log is brief.
void LogBriefly(std::string_view text);

/// The first few warnings since the last call, muted or not.
std::vector<std::string> TakeWarnings();

/// Whether stderr is a terminal that can redraw a line.
bool LogIsTerminal();

/// Shows `line` on the terminal's last row until the next call; an empty one clears it.
void ShowStatusLine(std::string_view line);

}  // namespace doppio
