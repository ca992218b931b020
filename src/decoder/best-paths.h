// The cheapest sentences of a lattice.
#pragma once

#include <vector>

#include "decoder/timed-word.h"
#include "fst/lattice.h"

namespace doppio {

/// What turns an arc's two costs into one.
struct LatticeScales {
  float acoustic_scale = 1;
  float word_penalty = 0;

  double CostOf(const LatticeArc& arc) const {
    return arc.graph_cost + double{acoustic_scale} * arc.acoustic_cost +
           (arc.word != kEpsilon ? word_penalty : 0);
  }
};

/// Its arcs, from the start to the end.
using LatticePath = std::vector<const LatticeArc*>;

/// The best paths of the `count` best sentences, in order. There are fewer if the lattice has no
/// more.
std::vector<LatticePath> BestPaths(const Lattice& lattice, const LatticeScales& scales, int count);

std::vector<int> WordsOf(const LatticePath& path);
std::vector<TimedWord> TimedWordsOf(const LatticePath& path);

}  // namespace doppio
