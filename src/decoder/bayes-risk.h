// Minimum Bayes risk decoding, and the confidences of words (Xu, Povey, Mangu and Zhu, 2011).
#pragma once

#include <vector>

#include "decoder/best-paths.h"
#include "decoder/timed-word.h"

namespace doppio {

/// The words of the best path, or with `minimises_risk` those with the fewest expected errors. A
/// word's confidence is the probability of the paths that have it in that place, and its times are
/// the mean of theirs.
std::vector<TimedWord> WordsWithConfidences(const Lattice& lattice, const LatticeScales& scales,
                                            bool minimises_risk);

}  // namespace doppio
