// A phone's pdfs may depend on the next phone, which is not known yet. So a path guesses the set
// of phones that it is among, narrows that guess as each state needs, and may go on only as it has
// guessed. Guesses that give the same pdfs stay one path, which keeps the graph deterministic.
#include "hmm/hmm-graph.h"

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>
#include <map>
#include <optional>

#include "fst/shared-states.h"

namespace doppio {
namespace {

constexpr int kNoTuple = -1;
constexpr int kBetweenPhones = -1;

// Sets of next phones are numbered. These two have no list.
constexpr int kAnything = -1;
constexpr int kRestOfWord = -2;  // after a blank within a word

/// What a state of the result stands for.
struct Place {
  int node;   // in the phones' graph; within a phone, the one after it
  int left;   // the class of the last whole phone
  int guess;  // the set that the phone after this node is among
  int loop;   // the tuple whose loop it has
  int phone = kBetweenPhones;
  int state = 0;  // of that phone, which comes next
};

class Expander {
 public:
  Expander(const Graph& phones, int word_states, const HmmArcs& arcs)
      : phones_(phones),
        word_states_(word_states),
        arcs_(arcs),
        hmms_(arcs.hmms()),
        followers_(phones.size(), kAnything) {}

  Graph Run(const std::function<void(int)>& show_progress) && {
    constexpr int kStatesForEachReport = 1 << 16;
    result_.start = StateAt({phones_.start, LeftClass(hmms_.edge()), kAnything, kNoTuple});
    for (int reported = 0; !unfilled_.empty();) {
      const auto [place, state] = unfilled_.back();
      unfilled_.pop_back();
      shared_.Fill(state, ArcsAt(place));
      if (place.phone == kBetweenPhones && Allows(place.guess, hmms_.edge()))
        result_.states[state].final_cost = phones_.states[place.node].final_cost;
      if (show_progress && result_.size() > reported + kStatesForEachReport)
        show_progress(reported = result_.size());
    }
    return std::move(result_);
  }

 private:
  /// The guesses that give a state the same pdfs.
  struct Part {
    int tuple;
    int guess;
  };

  /// Under CTC two equal inputs in a row are one phone, so the last one must be known.
  int LeftClass(int phone) const { return hmms_.is_ctc() ? phone : arcs_.LeftClass(phone); }

  bool Allows(int guess, int phone) const {
    return guess < 0 || std::ranges::binary_search(sets_[guess], phone);
  }

  /// The set of phones that can come next, with the edge for the end.
  int Followers(int node) {
    if (followers_[node] != kAnything) return followers_[node];
    std::vector<int> set;
    if (phones_.states[node].final_cost != kNever) set.push_back(hmms_.edge());
    for (const Arc& arc : phones_.states[node].arcs) {
      if (arc.input != kEpsilon) {
        set.push_back(arc.input - 1);
      } else {
        const int later = Followers(arc.next);
        set.insert(set.end(), sets_[later].begin(), sets_[later].end());
      }
    }
    std::ranges::sort(set);
    set.erase(std::ranges::unique(set).begin(), set.end());
    return followers_[node] = sets_.Add(set).first;
  }

  /// What is left of a guess at a node. Nothing if no path from there bears it out.
  std::optional<int> Narrow(int guess, int node) {
    if (guess == kAnything) return guess;
    const int all = Followers(node);
    const auto [pair, is_new] = pairs_of_sets_.Add({guess, all});
    if (is_new) {
      std::vector<int> both;
      std::ranges::set_intersection(sets_[guess], sets_[all], std::back_inserter(both));
      intersections_.push_back(sets_.Add(both).first);
    }
    const int common = intersections_[pair];
    if (sets_[common].empty()) return std::nullopt;
    return common == all ? kAnything : common;
  }

  std::vector<Part> PartsAt(const Place& place) {
    const auto [number, is_new] =
        contexts_.Add({place.phone, place.state, place.left, place.guess});
    if (!is_new) return parts_[number];
    const auto tuple_for = [&](int right) {
      return arcs_.TupleOf(place.phone, place.state, {place.left, right});
    };
    std::vector<Part>& parts = parts_.emplace_back();
    if (place.guess == kAnything) parts.push_back({tuple_for(hmms_.edge()), kAnything});
    std::map<int, std::vector<int>> rights_of;
    if (place.guess != kAnything) {
      for (const int right : sets_[place.guess]) rights_of[tuple_for(right)].push_back(right);
    }
    for (const auto& [tuple, rights] : rights_of) parts.push_back({tuple, sets_.Add(rights).first});
    return parts;
  }

  /// The transitions out of an HMM's state.
  void AddExits(const Place& place, float cost, std::vector<Arc>& arcs) {
    for (const auto [tuple, guess] : PartsAt(place)) {
      for (const HmmArcs::Transition& exit : arcs_.ExitsOf(tuple)) {
        Place next{place.node, place.left, guess, tuple, place.phone, exit.to};
        if (exit.to == std::ssize(hmms_.TopologyOf(place.phone)))
          next = {place.node, LeftClass(place.phone), Narrow(guess, place.node).value_or(guess),
                  tuple};
        arcs.push_back({exit.input, kEpsilon, cost + exit.cost, StateAt(next)});
      }
    }
  }

  void AddPhonesAndWords(const Place& place, std::vector<Arc>& arcs) {
    bool word_goes_on = false;
    for (const Arc& arc : phones_.states[place.node].arcs) {
      const int phone = arc.input - 1;
      if (arc.input != kEpsilon) {
        word_goes_on = place.node >= word_states_;
        const bool repeats = hmms_.is_ctc() && phone == place.left && phone != kBlankPhone;
        if (repeats || !Allows(place.guess, phone)) continue;
        const int guess = arcs_.DependsOnRight(phone) ? Followers(arc.next) : kAnything;
        AddExits({arc.next, arcs_.LeftClass(phone, place.left), guess, kNoTuple, phone}, arc.cost,
                 arcs);
      } else if (place.guess != kRestOfWord) {
        if (const std::optional<int> guess = Narrow(place.guess, arc.next))
          arcs.push_back(
              {kEpsilon, arc.output, arc.cost, StateAt({arc.next, place.left, *guess, kNoTuple})});
      }
    }
    if (hmms_.is_ctc() && word_goes_on && place.guess != kRestOfWord) {
      const int blank = arcs_.TupleOf(kBlankPhone, 0, {});
      arcs.push_back({arcs_.ExitsOf(blank).front().input, kEpsilon, 0,
                      StateAt({place.node, kBlankPhone, kRestOfWord, blank})});
    }
  }

  std::vector<Arc> ArcsAt(const Place& place) {
    std::vector<Arc> arcs;
    if (place.loop != kNoTuple) {
      const HmmArcs::Transition& loop = arcs_.LoopOf(place.loop);
      if (loop.input != kEpsilon)
        arcs.push_back({loop.input, kEpsilon, loop.cost, SharedStates::kItself});
    }
    place.phone == kBetweenPhones ? AddPhonesAndWords(place, arcs) : AddExits(place, 0, arcs);
    return arcs;
  }

  /// A place on a cycle gets its state at once, and its arcs later. Any other gets its arcs first,
  /// so that it can share an equal state.
  int StateAt(const Place& place) {
    const bool is_between = place.phone == kBetweenPhones;
    const bool is_on_cycle = is_between ? place.node < word_states_ : arcs_.IsCyclic(place.phone);
    if (!is_between && !is_on_cycle) return shared_.With(ArcsAt(place));
    const auto [number, is_new] = places_.Add(std::bit_cast<std::array<int, 6>>(place));
    if (!is_new) return states_[number];
    states_.push_back(0);
    const int state = is_on_cycle ? result_.AddState() : shared_.With(ArcsAt(place));
    if (is_on_cycle) unfilled_.emplace_back(place, state);
    return states_[number] = state;
  }

  const Graph& phones_;
  int word_states_;
  const HmmArcs& arcs_;
  const HmmSet& hmms_;

  Numbering<std::vector<int>> sets_;
  std::vector<int> followers_;  // of each node; kAnything until they are known
  Numbering<std::array<int, 2>> pairs_of_sets_;
  std::vector<int> intersections_;  // of each pair
  Numbering<std::array<int, 4>> contexts_;
  std::vector<std::vector<Part>> parts_;  // of each context

  Graph result_{.marks_ends = true};
  SharedStates shared_{result_};
  Numbering<std::array<int, 6>> places_;
  std::vector<int> states_;  // of each place
  std::vector<std::pair<Place, int>> unfilled_;
};

}  // namespace

Graph HmmGraphOf(const Graph& phones, int word_states, const HmmArcs& arcs,
                 const std::function<void(int)>& show_progress) {
  Graph graph = Expander(phones, word_states, arcs).Run(show_progress);
  arcs.Describe(graph);
  return graph;
}

}  // namespace doppio
