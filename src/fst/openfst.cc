#include "fst/openfst.h"

#include <fst/vector-fst.h>

#include <algorithm>
#include <array>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "base/error.h"

namespace doppio {
namespace {

// The name of the output symbols says that the graph marks ends, and in which format.
const std::string kEndsTablePrefix = "doppio-word-ends-";
const std::string kEndsTableName = kEndsTablePrefix + "1";
// That of the input symbols gives their InputKind. Each is called pdfN/TRANSITION_ID/LOOP_ID.
const std::array<std::string, 3> kInputTableNames = {"doppio-pdfs", "doppio-transition-ids",
                                                     "doppio-chain-transition-ids"};

fst::StdVectorFst ToFst(const Graph& graph) {
  fst::StdVectorFst result;
  for (const Graph::State& state : graph.states) {
    const int id = result.AddState();
    result.SetFinal(id, state.final_cost);
    result.ReserveArcs(id, state.arcs.size());
    for (const Arc& arc : state.arcs)
      result.AddArc(id, {arc.input, arc.output, arc.cost, arc.next});
  }
  if (graph.size() > 0) result.SetStart(graph.start);
  return result;
}

void CopyStates(const fst::StdExpandedFst& from, Graph& graph) {
  graph.states.assign(from.NumStates(), {});
  graph.start = from.Start();
  for (int id = 0; id < graph.size(); ++id) {
    graph.states[id].final_cost = from.Final(id).Value();
    graph.states[id].arcs.reserve(from.NumArcs(id));
    for (fst::ArcIterator<fst::StdFst> arcs(from, id); !arcs.Done(); arcs.Next()) {
      const fst::StdArc& arc = arcs.Value();
      graph.AddArc(id, {arc.ilabel, arc.olabel, arc.weight.Value(), arc.nextstate});
    }
  }
}

/// Nothing unless the numbers run from 0 without gaps.
std::vector<std::string> NamesIn(const fst::SymbolTable& table) {
  std::vector<std::string> names;
  while (names.size() < static_cast<size_t>(table.NumSymbols())) {
    names.push_back(table.Find(static_cast<int64_t>(names.size())));
    if (names.back().empty()) return {};
  }
  return names;
}

void CopyInputs(const fst::SymbolTable& table, Graph& graph) {
  const auto* kind = std::find(kInputTableNames.begin(), kInputTableNames.end(), table.Name());
  if (kind == kInputTableNames.end()) return;
  graph.input_kind = static_cast<InputKind>(kind - kInputTableNames.begin());
  for (int label = 1; label < static_cast<int>(table.NumSymbols()); ++label) {
    // Release 0.1.0 wrote no transition-ids, and the label stands in for them.
    InputLabel input{-1, label, label};
    std::string name = table.Find(label);
    std::replace(name.begin(), name.end(), '/', ' ');
    std::istringstream numbers(name.substr(std::min<size_t>(name.size(), 3)));
    numbers >> input.pdf;
    if (!numbers.eof()) numbers >> input.transition_id >> input.loop_id;
    Require(numbers && input.pdf >= 0 && input.pdf < (1 << 24), "the input {} has a damaged name",
            label);
    graph.inputs.push_back(input);
  }
}

}  // namespace

std::string ToFstBytes(const Graph& graph) {
  fst::StdVectorFst result = ToFst(graph);
  fst::SymbolTable words(graph.marks_ends ? kEndsTableName : "words");
  for (const std::string& word : graph.words) words.AddSymbol(word);
  if (!graph.words.empty()) result.SetOutputSymbols(&words);
  fst::SymbolTable inputs(kInputTableNames.at(static_cast<int>(graph.input_kind)));
  inputs.AddSymbol("<eps>");
  for (const auto [pdf, id, loop_id] : graph.inputs)
    inputs.AddSymbol(fmt::format("pdf{}/{}/{}", pdf, id, loop_id));
  if (!graph.inputs.empty()) result.SetInputSymbols(&inputs);
  std::ostringstream stream;
  result.Write(stream, fst::FstWriteOptions());
  return stream.str();
}

std::optional<Graph> FromFstBytes(std::string bytes) {
  std::unique_ptr<fst::StdExpandedFst> read;
  try {
    std::istringstream stream(std::exchange(bytes, {}));  // each copy of a large graph goes at once
    read.reset(fst::StdExpandedFst::Read(stream, fst::FstReadOptions("the graph")));
  } catch (const std::exception&) {
    return std::nullopt;  // OpenFst reserves whatever a damaged header claims
  }
  if (!read) return std::nullopt;
  Graph graph;
  CopyStates(*read, graph);
  if (const fst::SymbolTable* words = read->OutputSymbols()) {
    graph.words = NamesIn(*words);
    graph.marks_ends = words->Name().rfind(kEndsTablePrefix, 0) == 0;
    Require(!graph.marks_ends || words->Name() == kEndsTableName,
            "its format is {}, but this doppio reads {}", words->Name(), kEndsTableName);
  }
  if (const fst::SymbolTable* inputs = read->InputSymbols()) CopyInputs(*inputs, graph);
  return graph;
}

}  // namespace doppio
