// All that we ask of OpenFst. Its headers are slow to compile and no valid C++20, so one C++17 file
// sees them.
#pragma once

#include <optional>
#include <string>

#include "fst/graph.h"

namespace doppio {

/// Merges the paths that begin alike, with each cost as early as it is known, and then those that
/// end alike. A pair of labels counts as one symbol, so outputs keep their places among the inputs.
/// Paths that read the same pairs must soon meet or part, or this does not end.
void DeterminizeAndMinimize(Graph& graph);

/// A binary FST of standard arcs, with the pdfs and the words as its tables of symbols.
std::string ToFstBytes(const Graph& graph);

/// Nothing if that is no vector or const FST of standard arcs; OpenFst then logs why.
std::optional<Graph> FromFstBytes(const std::string& bytes);

}  // namespace doppio
