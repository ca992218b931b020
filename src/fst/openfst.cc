#include "fst/openfst.h"

#include <fst/arcsort.h>
#include <fst/connect.h>
#include <fst/determinize.h>
#include <fst/encode.h>
#include <fst/minimize.h>
#include <fst/vector-fst.h>

#include <memory>
#include <sstream>
#include <stdexcept>

#include "base/error.h"

namespace doppio {
namespace {

using Encoder = fst::EncodeMapper<fst::StdArc>;

// The name of the output symbols says that the graph marks ends, and in which format.
const std::string kEndsTablePrefix = "doppio-word-ends-";
const std::string kEndsTableName = kEndsTablePrefix + "1";
constexpr const char* kPdfsTableName = "doppio-pdfs";
// Sets of states whose costs differ by less are one.
constexpr float kCostTolerance = 1e-4;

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

}  // namespace

void DeterminizeAndMinimize(Graph& graph) {
  fst::StdVectorFst plain = ToFst(graph);
  graph.states.clear();
  fst::Connect(&plain);
  Encoder pairs(fst::kEncodeLabels, fst::ENCODE);
  fst::Encode(&plain, &pairs);
  fst::StdVectorFst result;
  fst::Determinize(plain, &result, fst::DeterminizeOptions<fst::StdArc>(kCostTolerance));
  fst::Decode(&result, pairs);

  // With the costs in the labels too, minimizing does not move them.
  Encoder triples(fst::kEncodeLabels | fst::kEncodeWeights, fst::ENCODE);
  fst::Encode(&result, &triples);
  fst::Minimize(&result);
  fst::Decode(&result, triples);
  CopyStates(result, graph);
}

std::string ToFstBytes(const Graph& graph) {
  fst::StdVectorFst result = ToFst(graph);
  fst::SymbolTable words(graph.marks_ends ? kEndsTableName : "words");
  for (const std::string& word : graph.words) words.AddSymbol(word);
  if (!graph.words.empty()) result.SetOutputSymbols(&words);
  fst::SymbolTable pdfs(kPdfsTableName);
  pdfs.AddSymbol("<eps>");
  for (int pdf = 0; pdf < graph.pdfs; ++pdf) pdfs.AddSymbol("pdf" + std::to_string(pdf));
  if (graph.pdfs > 0) result.SetInputSymbols(&pdfs);
  std::ostringstream stream;
  result.Write(stream, fst::FstWriteOptions());
  return stream.str();
}

std::optional<Graph> FromFstBytes(const std::string& bytes) {
  std::istringstream stream(bytes);
  std::unique_ptr<fst::StdExpandedFst> read;
  try {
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
  const fst::SymbolTable* pdfs = read->InputSymbols();
  if (pdfs != nullptr && pdfs->Name() == kPdfsTableName)
    graph.pdfs = static_cast<int>(pdfs->NumSymbols()) - 1;
  return graph;
}

}  // namespace doppio
