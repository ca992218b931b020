#pragma once

#include <string_view>

#include "hmm/graph-builder.h"

namespace doppio {

/// The graph for a language model, with the names of its words. `added_words` is as for
/// ReadLanguageModel(). A terminal is shown the progress.
Graph BuildDecodingGraph(const GraphBuilder& builder, std::string_view arpa,
                         std::string_view added_words);

}  // namespace doppio
