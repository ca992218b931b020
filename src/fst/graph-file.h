// Graphs in OpenFst's binary format, which is that of Kaldi's HCLG.fst.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fst/graph.h"

namespace doppio {

/// Throws if the graph is damaged. `words_rxfilename`, if any, has lines of `word number`
/// for a graph that is not one of ours.
Graph ReadGraph(std::string_view rxfilename, std::string_view words_rxfilename = "");

void WriteGraph(std::string_view wxfilename, const Graph& graph);

}  // namespace doppio
