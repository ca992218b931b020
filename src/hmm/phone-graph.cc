#include "hmm/phone-graph.h"

#include <algorithm>
#include <array>

#include "fst/shared-states.h"
#include "hmm/hmm-set.h"

namespace doppio {
namespace {

/// A path from a state of the words' graph: some phones, and then an arc without one.
struct Branch {
  std::span<const int> phones;
  Arc last;
};

/// The arcs of a node of the prefix tree. `branches` are sorted and share their first `depth`
/// phones, whose arcs have cost `paid`.
std::vector<Arc> ArcsOf(std::span<const Branch> branches, size_t depth, float paid,
                        SharedStates& states) {
  std::vector<Arc> arcs;
  for (; !branches.empty() && branches.front().phones.size() == depth;
       branches = branches.subspan(1)) {
    arcs.push_back(branches.front().last);
    arcs.back().cost -= paid;
  }
  while (!branches.empty()) {
    const int phone = branches.front().phones[depth];
    size_t count = 0;
    float least = kNever;
    for (; count < branches.size() && branches[count].phones[depth] == phone; ++count)
      least = std::min(least, branches[count].last.cost);
    const int next = states.With(ArcsOf(branches.first(count), depth + 1, least, states));
    arcs.push_back({phone + 1, kEpsilon, least - paid, next});
    branches = branches.subspan(count);
  }
  return arcs;
}

}  // namespace

Graph PhoneGraphOf(const Graph& words, const Lexicon& lexicon, std::optional<float> pause_cost) {
  static constexpr std::array kSilenceAlone = {kSilence};
  Graph phones{.states = std::vector<Graph::State>(words.size()), .start = words.start};
  SharedStates states(phones);
  std::vector<Branch> branches;
  for (int state = 0; state < words.size(); ++state) {
    branches.clear();
    if (pause_cost) branches.push_back({kSilenceAlone, {kEpsilon, kPause, *pause_cost, state}});
    for (const auto [input, word, cost, next] : words.states[state].arcs) {
      if (word == kEpsilon) branches.push_back({{}, {kEpsilon, word, cost, next}});
      if (word == kPause) branches.push_back({kSilenceAlone, {kEpsilon, word, cost, next}});
      for (const Lexicon::Pronunciation& spoken : lexicon.Pronunciations(word))
        branches.push_back({spoken.phones, {kEpsilon, word, cost + spoken.cost, next}});
    }
    std::ranges::stable_sort(branches, std::ranges::lexicographical_compare, &Branch::phones);
    states.Fill(state, ArcsOf(branches, 0, 0, states));
    phones.states[state].final_cost = words.states[state].final_cost;
  }
  return phones;
}

}  // namespace doppio
