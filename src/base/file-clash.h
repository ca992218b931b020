// Finding out that two names are one file. Programs use this through io/declared-outputs.h.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace doppio {

/// Removes any offset and range: `a.ark:17[0:9]` gives `a.ark`. Never throws, so that even a
/// mistyped location protects its file.
std::string_view WholeOf(std::string_view location);

/// All the files that an argument could name: itself, what follows a table specifier's flags, what
/// precedes an offset or a range, and in a command each word that is not redirected to.
std::vector<std::string> PossibleFiles(std::string_view argument);

/// The files that a command empties, with `>`.
std::vector<std::string> RedirectedFiles(std::string_view command);

/// Whether both are one regular file, or would be once it is made.
bool IsSameFile(const std::string& a, const std::string& b);

/// Throws if writing to a flag's `value` would overwrite one of a program's other arguments, or mix
/// with its standard output. Only the names are compared, so no file needs to be opened.
void RequireNoClash(std::string_view flag, const std::string& value,
                    std::span<const std::string> inputs, std::span<const std::string> outputs = {});

/// The files that were read before the outputs were known: those of --config.
void NoteEarlyInput(const std::string& path);
const std::vector<std::string>& EarlyInputs();

}  // namespace doppio
