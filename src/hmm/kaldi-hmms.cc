#include "hmm/kaldi-hmms.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/error.h"
#include "fst/symbol-file.h"
#include "hmm/kaldi-tree.h"

namespace doppio {
namespace {

std::set<int> DistinctContexts(const HmmSet& hmms, int phone, bool is_left) {
  const std::vector<int> classes = hmms.ContextClasses(phone, is_left);
  return {classes.begin(), classes.end()};
}

std::vector<Topology> MeanTopologies(const TransitionModel& model) {
  std::vector<Topology> topologies;
  for (const auto& [phone, topology] : model.topologies()) {
    topologies.push_back(topology);
    Require(phone == std::ssize(topologies), "there is no phone {}", topologies.size());
  }
  std::map<std::pair<int, int>, int> seen;  // tuples of each state
  for (int i = 0; i < std::ssize(model.tuples()); ++i) {
    const TransitionModel::Tuple& tuple = model.tuples()[i];
    const float weight = 1.0F / ++seen[{tuple.phone, tuple.state}];
    int id = model.FirstIdOf(i);
    for (HmmState::Transition& transition : topologies[tuple.phone - 1][tuple.state].transitions)
      transition.probability +=
          weight * (std::exp(model.LogProbabilityOf(id++)) - transition.probability);
  }
  return topologies;
}

}  // namespace

TransitionModel TransitionModelOf(const HmmSet& hmms) {
  std::map<int, Topology> topologies;
  std::set<TransitionModel::Tuple> tuples;
  for (int phone = 0; phone < hmms.phones().size(); ++phone) {
    const Topology& topology = topologies[phone + 1] = hmms.TopologyOf(phone);
    const std::set<int> rights = DistinctContexts(hmms, phone, /*is_left=*/false);
    for (const int left : DistinctContexts(hmms, phone, /*is_left=*/true)) {
      for (const int right : rights) {
        for (int s = 0; s < std::ssize(topology); ++s) {
          tuples.insert({phone + 1, s,
                         hmms.PdfOf({phone, topology[s].forward_class}, {left, right}),
                         hmms.PdfOf({phone, topology[s].loop_class}, {left, right})});
        }
      }
    }
  }
  return {std::move(topologies), {tuples.begin(), tuples.end()}};
}

HmmSet ReadKaldiHmms(std::string_view tree, std::string_view model, std::string_view phones) {
  const TransitionModel transitions = TransitionModel::Read(model);
  std::vector<Topology> topologies = InContext(model, [&] { return MeanTopologies(transitions); });
  const std::vector<std::string> names = ReadSymbols(phones);
  // Disambiguation symbols follow the phones.
  const auto count =
      std::ranges::count_if(names, [](const std::string& name) { return !name.starts_with('#'); }) -
      1;
  Require(count == std::ssize(topologies), "{} has {} phones, but {} has {}", phones, count, model,
          topologies.size());
  SymbolTable table;
  for (size_t phone = 1; phone <= topologies.size(); ++phone) table.Add(names[phone]);
  Require(table.size() == std::ssize(topologies), "{}: two phones have one name", phones);

  HmmSet hmms = WithKaldiTree(
      tree, InContext(model, [&] { return HmmSet(std::move(table), std::move(topologies)); }));
  Require(std::ranges::equal(TransitionModelOf(hmms).tuples(), transitions.tuples()),
          "{} gives the phones other pdfs than {} has; are they of one model?", tree, model);
  return hmms;
}

}  // namespace doppio
