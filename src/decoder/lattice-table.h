// What the programs that read lattices share.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/command-line.h"
#include "decoder/best-paths.h"

namespace doppio {

/// Adds --acoustic-scale, which has no default since lattices don't record theirs, and
/// --word-ins-penalty.
void RegisterScales(CommandLine& command_line, LatticeScales& scales);
void CheckScales(const LatticeScales& scales);

/// The names of --word-symbol-table. Without that flag, words go by their numbers.
class WordNames {
 public:
  void Register(CommandLine& command_line);
  /// After the command line is parsed. `is_needed` if numbers won't do.
  void Read(bool is_needed = false);

  std::span<const std::string> all() const { return names_; }
  std::vector<std::string> Of(std::span<const int> words) const;

 private:
  std::string file_;
  std::vector<std::string> names_;
};

/// An error gets the utterance's place put in front. With `needs_times`, it warns of lattices whose
/// arcs are not aligned with their words. Throws if there is no lattice.
void ForEachLattice(
    std::string_view rspecifier, bool needs_times,
    const std::function<void(const std::string& key, const Lattice& lattice)>& visit);

}  // namespace doppio
