// The rule that no program overwrites its own input.
//
// A main declares its outputs before it opens any file. From then on, reading one of those files is
// an error, however it is reached: by another name, through a script, or as a word of a command.
// Outputs replace old files only when they are closed, so by then nothing is lost.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace doppio {

/// A flag that names a wxfilename or a wspecifier, or nothing.
struct SideOutput {
  std::string_view flag;
  std::string value;
};

struct Outputs {
  std::string main;  // the argument, which is standard output if it is "-"
  /// The arguments of which `main` is a new version, such as a trainer's model. It may take their
  /// place.
  std::vector<std::string> may_replace;
  std::vector<SideOutput> sides;
};

/// Throws if two of them are one file, or one can't be written.
void DeclareOutputs(const Outputs& outputs);

/// Throws if an argument, or a script's location, names a declared output.
void RequireNotOutput(std::string_view argument);

/// Whether a declared output overwrites files as it goes, as `scp:` and a command do. Scripts must
/// then be checked whole, before their first object is read.
bool HasScatteredOutput();

}  // namespace doppio
