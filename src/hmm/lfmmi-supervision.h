// What LF-MMI's graphs are made from: phone alignments, or for a flat start, transcripts.
#pragma once

#include <random>
#include <span>
#include <string>
#include <vector>

#include "fst/numerator.h"
#include "hmm/lexicon.h"
#include "hmm/lfmmi-hmms.h"

namespace doppio {

Numerator NumeratorOf(std::span<const PhoneSegment> segments, const HmmSet& hmms);
/// With every pronunciation, and an optional pause before, between and after the words.
Numerator NumeratorOf(std::span<const std::string> transcript, const Lexicon& lexicon,
                      const HmmSet& hmms);

/// One of those paths, for the phone model. Pauses are likely at the ends, and unlikely in between.
std::vector<int> RandomPhonesOf(std::span<const std::string> transcript, const Lexicon& lexicon,
                                std::mt19937& random);

}  // namespace doppio
