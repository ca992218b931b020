// All that we ask of OpenFst. Its headers are slow to compile and no valid C++20, so one C++17 file
// sees them.
#pragma once

#include <optional>
#include <string>

#include "fst/graph.h"

namespace doppio {

/// A binary FST of standard arcs, with the pdfs and the words as its tables of symbols.
std::string ToFstBytes(const Graph& graph);

/// Nothing if that is no vector or const FST of standard arcs; OpenFst then logs why.
std::optional<Graph> FromFstBytes(std::string bytes);

}  // namespace doppio
