// The rule that no program overwrites its own input.
//
// A main declares its outputs before it opens any file. From then on, reading one of those files is
// an error, however it is reached: by another name, through a script, or as a word of a command.
// Outputs replace old files only when they are closed, so by then nothing is lost.
#pragma once

#include <functional>
#include <set>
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

/// Throws if an argument names a declared output.
void RequireNotOutput(std::string_view argument);

/// Checks the locations in one script. Each archive is looked up only once, because asking the file
/// system about every line would slow down fast training.
class LocationGuard {
 public:
  /// Throws if the location is in a declared output.
  void Check(std::string_view location);

 private:
  std::set<std::string, std::less<>> checked_archives_;
};

/// Whether a declared output overwrites files as it goes, as `scp:` and a command do. Scripts must
/// then be checked whole, before their first object is read.
bool HasScatteredOutput();

}  // namespace doppio
