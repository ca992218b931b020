#include "decoder/oracle.h"

#include <algorithm>

#include "decoder/edit-band.h"

namespace doppio {
namespace {

constexpr int kBand = 256;

struct IncomingArc {
  int from;
  int word;
};

/// The errors up to a position after this arc, and the position before it.
std::pair<float, int> Step(const EditBand& before, int word, std::span<const int> reference,
                           int position) {
  const std::pair inserted{before.At(position) + (word != kEpsilon ? 1 : 0), position};
  if (word == kEpsilon || position == 0) return inserted;
  return std::min(inserted, {before.At(position - 1) + (word != reference[position - 1] ? 1 : 0),
                             position - 1});
}

}  // namespace

std::vector<int> NearestSentence(const Lattice& lattice, std::span<const int> reference) {
  if (lattice.empty()) return {};
  const int length = static_cast<int>(reference.size());
  std::vector<std::vector<IncomingArc>> incoming(lattice.size());
  std::vector<EditBand> errors(lattice.size());
  for (int state = 0; state < lattice.size(); ++state) {
    const int centre = state == 0 ? 0 : errors[incoming[state].front().from].Best() + 1;
    EditBand& own = errors[state] = EditBand(length, centre, kBand, kNever);
    if (state == 0) own[0] = 0;
    for (int position = own.first(); position < own.end(); ++position) {
      if (position > own.first()) own[position] = own[position - 1] + 1;
      for (const auto [from, word] : incoming[state])
        own[position] =
            std::min(own[position], Step(errors[from], word, reference, position).first);
    }
    for (const LatticeArc& arc : lattice.arcs[state])
      incoming[arc.next].push_back({state, arc.word});
  }

  std::vector<int> words;
  for (int state = lattice.last(), position = length; state > 0;) {
    const EditBand& own = errors[state];
    position = std::clamp(position, own.first(), own.end() - 1);
    const auto step_by = [&](IncomingArc arc) {
      return Step(errors[arc.from], arc.word, reference, position);
    };
    const IncomingArc arc = std::ranges::min(incoming[state], {}, step_by);
    if (step_by(arc).first > own.At(position)) {
      --position;  // a deletion
      continue;
    }
    if (arc.word != kEpsilon) words.push_back(arc.word);
    position = step_by(arc).second;
    state = arc.from;
  }
  std::ranges::reverse(words);
  return words;
}

}  // namespace doppio
