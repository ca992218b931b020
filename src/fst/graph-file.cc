#include "fst/graph-file.h"

#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "fst/openfst.h"
#include "fst/symbol-file.h"
#include "io/input.h"
#include "io/output.h"
#include "io/whole-input.h"

namespace doppio {
namespace {

constexpr std::string_view kFstMagic = "\xd6\xfd\xb2\x7e";

std::string ReadFstBytes(Input& input) {
  RejectWrapped(input);
  Require(input.Lookahead(kFstMagic.size()).starts_with(kFstMagic),
          "this is no binary FST; make-graph writes one, and fstcompile makes one of text");
  return ReadRest(input);
}

void CheckArcs(const Graph& graph) {
  Require(graph.start >= 0 && graph.start < graph.size(), "the graph has no start");
  for (int id = 0; id < graph.size(); ++id) {
    const Graph::State& state = graph.states[id];
    Require(state.final_cost > -kNever, "state {} has the final cost {}", id, state.final_cost);
    for (const Arc& arc : state.arcs) {
      Require(arc.next >= 0 && arc.next < graph.size() && arc.input >= 0 && arc.output >= 0 &&
                  arc.cost > -kNever,
              "state {} has the damaged arc {}:{}/{} to state {}", id, arc.input, arc.output,
              arc.cost, arc.next);
      Require(graph.inputs.empty() || arc.input <= std::ssize(graph.inputs),
              "state {} has the input {}, but those go up to {}", id, arc.input,
              graph.inputs.size());
      Require(graph.words.empty() || arc.output < std::ssize(graph.words),
              "state {} has the output {}, but the words go up to {}", id, arc.output,
              std::ssize(graph.words) - 1);
    }
  }
}

}  // namespace

Graph ReadGraph(std::string_view rxfilename, std::string_view words_rxfilename) {
  Input input(rxfilename);
  std::optional<Graph> graph =
      InContext(input.name(), [&] { return FromFstBytes(ReadFstBytes(input)); });
  input.Close();
  if (!graph) Fail("{}: this FST is cut short, damaged, or not of standard arcs", input.name());
  if (!words_rxfilename.empty()) {
    Require(!graph->marks_ends, "{} is from make-graph, and has its own table of words",
            input.name());
    graph->words = ReadSymbols(words_rxfilename);
  }
  InContext(input.name(), [&checked = *graph] { CheckArcs(checked); });
  return std::move(*graph);
}

void WriteGraph(std::string_view wxfilename, const Graph& graph) {
  WriteBytes(wxfilename, ToFstBytes(graph));
}

}  // namespace doppio
