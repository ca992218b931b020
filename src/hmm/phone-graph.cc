#include "hmm/phone-graph.h"

#include <algorithm>
#include <array>

#include "fst/shared-states.h"
#include "hmm/hmm-set.h"

namespace doppio {
namespace {

/// A way from a state of the words' graph: some phones, and then an arc without one.
struct Way {
  std::span<const int> phones;
  Arc last;
};

/// The arcs of a node of the prefix tree. `ways` are sorted and share their first `depth` phones,
/// whose arcs have cost `paid`.
std::vector<Arc> ArcsOf(std::span<const Way> ways, size_t depth, float paid, SharedStates& states) {
  std::vector<Arc> arcs;
  for (; !ways.empty() && ways.front().phones.size() == depth; ways = ways.subspan(1)) {
    arcs.push_back(ways.front().last);
    arcs.back().cost -= paid;
  }
  while (!ways.empty()) {
    const int phone = ways.front().phones[depth];
    size_t count = 0;
    float least = kNever;
    for (; count < ways.size() && ways[count].phones[depth] == phone; ++count)
      least = std::min(least, ways[count].last.cost);
    const int next = states.With(ArcsOf(ways.first(count), depth + 1, least, states));
    arcs.push_back({phone + 1, kEpsilon, least - paid, next});
    ways = ways.subspan(count);
  }
  return arcs;
}

}  // namespace

Graph PhoneGraphOf(const Graph& words, const Lexicon& lexicon, std::optional<float> pause_cost) {
  static constexpr std::array kSilenceAlone = {kSilence};
  Graph phones{.states = std::vector<Graph::State>(words.size()), .start = words.start};
  SharedStates states(phones);
  std::vector<Way> ways;
  for (int state = 0; state < words.size(); ++state) {
    ways.clear();
    if (pause_cost) ways.push_back({kSilenceAlone, {kEpsilon, kPause, *pause_cost, state}});
    for (const auto [input, word, cost, next] : words.states[state].arcs) {
      if (word == kEpsilon) ways.push_back({{}, {kEpsilon, word, cost, next}});
      if (word == kPause) ways.push_back({kSilenceAlone, {kEpsilon, word, cost, next}});
      for (const Lexicon::Pronunciation& spoken : lexicon.Pronunciations(word))
        ways.push_back({spoken.phones, {kEpsilon, word, cost + spoken.cost, next}});
    }
    std::ranges::stable_sort(ways, std::ranges::lexicographical_compare, &Way::phones);
    states.Fill(state, ArcsOf(ways, 0, 0, states));
    phones.states[state].final_cost = words.states[state].final_cost;
  }
  return phones;
}

}  // namespace doppio
