// The second stage of a graph: words become phones. It is Kaldi's LG.
#pragma once

#include <optional>

#include "fst/graph.h"
#include "hmm/lexicon.h"

namespace doppio {

/// The result reads phone + 1, and writes each word on an arc of its own after the last phone. Its
/// first states are those of `words`, and all cycles pass through those.
///
/// The words that leave a state form a prefix tree, with each cost as early as it is known. So the
/// graph is deterministic as it is built, and homophones need no symbols to tell them apart. With a
/// `pause_cost`, silence may stand at each of those states.
Graph PhoneGraphOf(const Graph& words, const Lexicon& lexicon, std::optional<float> pause_cost);

}  // namespace doppio
