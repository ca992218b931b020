#include "decoder/lattice-table.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "fst/lattice-file.h"
#include "fst/symbol-file.h"
#include "io/table-reader.h"

namespace doppio {
namespace {

/// Determinisation leaves words without frames, and frames for the end. A lattice that is not
/// compact has one frame on each arc.
bool LooksAligned(const Lattice& lattice) {
  size_t most_frames = 0;
  for (const std::vector<LatticeArc>& arcs : lattice.arcs) {
    for (const LatticeArc& arc : arcs) {
      if (arc.transition_ids.empty() ? arc.word != kEpsilon : arc.next == lattice.last())
        return false;
      most_frames = std::max(most_frames, arc.transition_ids.size());
    }
  }
  return most_frames != 1;
}

}  // namespace

void RegisterScales(CommandLine& command_line, LatticeScales& scales) {
  scales.acoustic_scale = 0;
  command_line.Add(
      "acoustic-scale", &scales.acoustic_scale,
      "The scores' weight against the graph's costs. It must be given, and be above 0");
  command_line.Add("word-ins-penalty", &scales.word_penalty,
                   "A cost for each word, against insertions");
}

void CheckScales(const LatticeScales& scales) {
  Require(scales.acoustic_scale > 0 && std::isfinite(scales.acoustic_scale),
          "give a positive --acoustic-scale, since lattices don't record theirs. The search's "
          "usual one is 0.1, or 1 for CTC and chain models");
  Require(std::isfinite(scales.word_penalty), "--word-ins-penalty must be finite");
}

void WordNames::Register(CommandLine& command_line) {
  command_line.Add("word-symbol-table", &file_,
                   "Lines of a word and its number, as from decode-words --write-words");
}

void WordNames::Read(bool is_needed) {
  Require(!is_needed || !file_.empty(), "--word-symbol-table is needed");
  if (!file_.empty()) names_ = ReadSymbols(file_);
}

std::vector<std::string> WordNames::Of(std::span<const int> words) const {
  std::vector<std::string> names(words.size());
  std::ranges::transform(words, names.begin(), [&](int word) { return NameOfWord(word, names_); });
  return names;
}

void ForEachLattice(std::string_view rspecifier, bool needs_times,
                    const std::function<void(const std::string&, const Lattice&)>& visit) {
  SequentialReader<Lattice> lattices(rspecifier);
  int64_t count = 0;
  int64_t unaligned = 0;
  for (const auto& entry : lattices) {
    if (entry.value.empty()) Warn("The lattice of {} has no path", entry.key);
    if (needs_times && !LooksAligned(entry.value)) ++unaligned;
    InContext(UtterancePlace(lattices.name(), entry.key), [&] { visit(entry.key, entry.value); });
    ++count;
  }
  Require(count > 0, "{} has no lattices", lattices.name());
  if (unaligned > 0) {
    Warn(
        "{} lattices are not aligned with their words, so their times are wrong. Give decode-words "
        "--align-lattices, or use Kaldi's lattice-align-words",
        unaligned);
  }
  Log("Read {} lattices", count);
}

}  // namespace doppio
