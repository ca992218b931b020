#include "base/command-line.h"
#include "base/log.h"
#include "fst/graph-file.h"
#include "hmm/decoding-graph.h"
#include "hmm/grammars.h"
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
    command_line.Add(
        "transition-ids", &options.transition_ids,
        "Make the inputs transition-ids, for Kaldi's decoders, even where pdf + 1 would do");
    command_line.Add("add-words", &added_words, kAddWordsHelp);
    const auto [hmms, lexicon, arpa, output] = command_line.Parse<4>(argc, argv);
    DeclareOutputs({.main = output});

    const Graph graph = BuildDecodingGraph(GraphBuilder(hmms, lexicon, options), arpa, added_words);
    WriteGraph(output, graph);
    Log("The graph has {} states and {} arcs", graph.size(), graph.CountArcs());
  });
}
