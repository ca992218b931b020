#include "fst/graph-file.h"

#include <cmath>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "fst/openfst.h"
#include "io/input.h"
#include "io/lines.h"
#include "io/output.h"

namespace doppio {
namespace {

constexpr std::string_view kFstMagic = "\xd6\xfd\xb2\x7e";

std::string ReadFstBytes(Input& input) {
  RejectWrapped(input);
  Require(input.Lookahead(kFstMagic.size()).starts_with(kFstMagic),
          "this is no binary FST; make-graph writes one, and fstcompile makes one of text");
  std::string bytes;
  for (std::string_view ahead; !(ahead = input.Lookahead(1)).empty(); input.Skip(ahead.size()))
    bytes += ahead;
  return bytes;
}

std::vector<std::string> ReadWords(std::string_view rxfilename) {
  std::map<int, std::string> by_number;
  const std::string name = ForEachLine(rxfilename, [&](Fields fields) {
    Require(fields.size() == 2, "expected a word and a number, but found {} fields", fields.size());
    const auto [entry, is_new] = by_number.emplace(ParseNumber<int>(fields[1]), fields[0]);
    Require(is_new, "{} is also the number of {}", entry->first, Quoted(entry->second));
  });
  std::vector<std::string> words;
  for (auto& [number, word] : by_number) {
    Require(number == std::ssize(words), "{}: no word has the number {}", name, words.size());
    words.push_back(std::move(word));
  }
  Require(!words.empty(), "{}: there are no words", name);
  return words;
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
      Require(graph.words.empty() || arc.output < std::ssize(graph.words),
              "state {} has the output {}, but the words go up to {}", id, arc.output,
              std::ssize(graph.words) - 1);
    }
  }
}

/// A search could go round such a cycle for ever. States that no epsilon leads to are taken away,
/// until none is left.
void RejectEpsilonCycles(const Graph& graph) {
  std::vector<int> ways_in(graph.size());
  for (const Graph::State& state : graph.states) {
    for (const Arc& arc : state.arcs) ways_in[arc.next] += arc.input == kEpsilon ? 1 : 0;
  }
  std::vector<int> taken;
  for (int id = 0; id < graph.size(); ++id) {
    if (ways_in[id] == 0) taken.push_back(id);
  }
  for (size_t i = 0; i < taken.size(); ++i) {
    for (const Arc& arc : graph.states[taken[i]].arcs) {
      if (arc.input == kEpsilon && --ways_in[arc.next] == 0) taken.push_back(arc.next);
    }
  }
  Require(std::ssize(taken) == graph.size(), "the graph has a cycle that takes no frame");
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
    graph->words = ReadWords(words_rxfilename);
  }
  InContext(input.name(), [&checked = *graph] {
    CheckArcs(checked);
    RejectEpsilonCycles(checked);
  });
  return std::move(*graph);
}

void WriteGraph(std::string_view wxfilename, const Graph& graph) {
  WriteBytes(wxfilename, ToFstBytes(graph));
}

}  // namespace doppio
