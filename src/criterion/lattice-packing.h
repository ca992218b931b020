#pragma once

#include <span>

#include "criterion/lattice-loss-options.h"
#include "fst/lattice.h"
#include "matrix/posterior.h"

namespace doppio {

/// A PackedLattice, as one frame. The lattice must have a path, and the alignment is of
/// transition-ids. Throws if their lengths differ, or a pdf is not below `pdfs`.
Posterior PackLattice(const Lattice& lattice, std::span<const PosteriorEntry> alignment, int pdfs,
                      const LatticeLossOptions& options);

}  // namespace doppio
