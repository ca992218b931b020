// The best that rescoring could ever do with a lattice.
#pragma once

#include <span>
#include <vector>

#include "fst/lattice.h"

namespace doppio {

/// The lattice's sentence with the fewest errors. It is exact for references of under 256 words.
std::vector<int> NearestSentence(const Lattice& lattice, std::span<const int> reference);

}  // namespace doppio
