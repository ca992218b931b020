// From the search's lattice to one of words (Povey et al., 2012, "Generating exact lattices in the
// WFST framework").
#pragma once

#include "decoder/state-lattice.h"
#include "fst/lattice.h"

namespace doppio {

struct Determinized {
  Lattice lattice;
  bool was_narrowed = false;  // whether it lacks sentences within the beam
};

/// Keeps one path for each sentence within `beam` of the best: its best one. No state has two arcs
/// with one word. That can take exponential time, so where it would take more than a fixed amount
/// for each frame, the worst sentences go.
///
/// An arc then holds the frames that all its paths share, which lag behind the word. With
/// `aligns_words`, for a graph that marks ends, each word's arc holds just its own frames instead,
/// and a word that can end at several times has several arcs.
Determinized Determinize(const StateLattice& paths, float beam, bool aligns_words);

}  // namespace doppio
