#include "base/command-line.h"
#include "base/log.h"
#include "fst/graph-file.h"
#include "hmm/grammars.h"
#include "hmm/graph-builder.h"
#include "hmm/word-graph.h"
#include "io/declared-outputs.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Make the graph that decode-words searches, from HMMs, a lexicon and an ARPA language model.
Usage:   make-graph [options] <hmms> <lexicon> <arpa> <graph-out>
Example: make-graph tied.hmm lexicon.txt lm.arpa.gz graph.fst)";

int main(int argc, char** argv) {
  return RunMain("make-graph", [&] {
    GraphOptions options;
    std::string added_words;
    CommandLine command_line(kUsage);
    options.Register(command_line);
    command_line.Add("add-words", &added_words, kAddWordsHelp);
    const auto [hmms, lexicon, arpa, output] = command_line.Parse<4>(argc, argv);
    DeclareOutputs({.main = output});

    const GraphBuilder builder(hmms, lexicon, options);
    const Graph words = WordGraphOf(ReadLanguageModel(arpa, added_words, builder.lexicon()),
                                    "the language model", builder.lexicon());
    const Graph graph = builder.BuildCompact(words);
    WriteGraph(output, graph);
    size_t arcs = 0;
    for (const Graph::State& state : graph.states) arcs += state.arcs.size();
    Log("The graph has {} states and {} arcs", graph.size(), arcs);
  });
}
