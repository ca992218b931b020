#include "base/command-line.h"
#include "base/error.h"
#include "base/log-control.h"
#include "base/log.h"
#include "base/scope-exit.h"
#include "base/text.h"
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
    command_line.Add(
        "transition-ids", &options.transition_ids,
        "Make the inputs transition-ids, for Kaldi's decoders, even where pdf + 1 would do");
    command_line.Add("add-words", &added_words, kAddWordsHelp);
    const auto [hmms, lexicon, arpa, output] = command_line.Parse<4>(argc, argv);
    DeclareOutputs({.main = output});

    const auto show = [on_terminal = LogIsTerminal()](const std::string& line) {
      if (on_terminal) ShowStatusLine(line);
    };
    const ScopeExit clear([&] { show(""); });
    const GraphBuilder builder(hmms, lexicon, options);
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
    show("Writing the graph");
    WriteGraph(output, graph);
    Log("The graph has {} states and {} arcs", graph.size(), graph.CountArcs());
  });
}
