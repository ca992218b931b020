// Our parsers, each with samples of what it reads. Any bytes must give a result or an Error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace doppio {

struct FuzzTarget {
  std::string_view name;
  /// Returns the samples, which it generates.
  std::vector<std::string> (*make_seeds)();
  /// Reads the file "input" of the working folder, which holds `bytes`.
  void (*parse)(std::string_view bytes);
};

const std::vector<FuzzTarget>& FuzzTargets();

/// Returns whether the target took the bytes. Writes files into the working folder.
bool Feed(const FuzzTarget& target, std::string_view bytes);

}  // namespace doppio
