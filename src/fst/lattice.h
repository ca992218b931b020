// A word lattice: an acyclic graph of the sentences that a search found likely. It is Kaldi's
// CompactLattice.
#pragma once

#include <vector>

#include "fst/graph.h"

namespace doppio {

struct LatticeArc {
  int word;  // or kEpsilon
  int next;
  float graph_cost;                 // of the language model, pronunciations, pauses and transitions
  float acoustic_cost;              // minus the scores, without any scale
  std::vector<int> transition_ids;  // one for each frame
};

/// Once it is sorted, state 0 is the start, arcs lead to later states, and every state is on a
/// path. The last state is the only final one; an arc to it has no word, and is Kaldi's final
/// weight. A lattice without a path has no states.
struct Lattice {
  /// Until Sort(), the `next` of an arc that ends the sentence. A state has one such arc at most.
  static constexpr int kEnd = -1;

  std::vector<std::vector<LatticeArc>> arcs;  // of each state

  int size() const { return static_cast<int>(arcs.size()); }
  bool empty() const { return arcs.empty(); }
  int last() const { return size() - 1; }
  int AddState() {
    arcs.emplace_back();
    return last();
  }

  /// Throws if a cycle can be reached from the start.
  void Sort(int start = 0);
  /// The transition-ids on its first path, once it is sorted.
  int CountFrames() const;
};

}  // namespace doppio
