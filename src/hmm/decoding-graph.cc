#include "hmm/decoding-graph.h"

#include <algorithm>

#include "base/error.h"
#include "base/log-control.h"
#include "base/scope-exit.h"
#include "base/text.h"
#include "hmm/grammars.h"
#include "hmm/word-graph.h"

namespace doppio {

Graph BuildDecodingGraph(const GraphBuilder& builder, std::string_view arpa,
                         std::string_view added_words) {
  const auto show = [on_terminal = LogIsTerminal()](const std::string& line) {
    if (on_terminal) ShowStatusLine(line);
  };
  const ScopeExit clear([&] { show(""); });
  show("Reading the language model");
  const Graph words = WordGraphOf(ReadLanguageModel(arpa, added_words, builder.lexicon()),
                                  "the language model", builder.lexicon());
  show("Spelling out the words");
  Graph graph = builder.Build(
      words, [&](int states) { show("Adding HMMs: " + Grouped(states) + " states"); });
  const auto has_word = [](const Graph::State& state) {
    return std::ranges::any_of(state.arcs, [](const Arc& arc) { return arc.output > kPause; });
  };
  Require(std::ranges::any_of(graph.states, has_word),
          "the grammar has no sentence that is made of the words of {} and ends in {}",
          builder.lexicon().name(), kSentenceEnd);
  graph.words = builder.lexicon().words().names();
  return graph;
}

}  // namespace doppio
