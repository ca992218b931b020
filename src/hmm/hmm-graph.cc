// Context-dependency expansion. A phone's pdfs may depend on the next phone, which is not known
// yet. So a path commits to a set of right neighbours, narrows that set as each state needs, and
// may go on only with one of them. Neighbours that give the same pdfs stay one path, which keeps
// the graph deterministic.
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
struct StateKey {
  int node;       // in the phones' graph; within a phone, the one after it
  int left;       // the class of the last whole phone
  int right_set;  // the set that the phone after this node is among
  int loop;       // the tuple whose loop it has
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
      const auto [key, state] = unfilled_.back();
      unfilled_.pop_back();
      shared_.Fill(state, ArcsAt(key));
      if (key.phone == kBetweenPhones && Allows(key.right_set, hmms_.edge()))
        result_.states[state].final_cost = phones_.states[key.node].final_cost;
      if (show_progress && result_.size() > reported + kStatesForEachReport)
        show_progress(reported = result_.size());
    }
    return std::move(result_);
  }

 private:
  /// The right neighbours that give a state the same pdfs.
  struct Part {
    int tuple;
    int right_set;
  };

  /// Under CTC two equal inputs in a row are one phone, so the last one must be known.
  int LeftClass(int phone) const { return hmms_.is_ctc() ? phone : arcs_.LeftClass(phone); }

  bool Allows(int right_set, int phone) const {
    return right_set < 0 || std::ranges::binary_search(sets_[right_set], phone);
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

  /// The right neighbours that can follow this node. Nothing if there are none.
  std::optional<int> Narrow(int right_set, int node) {
    if (right_set == kAnything) return right_set;
    const int all = Followers(node);
    const auto [pair, is_new] = pairs_of_sets_.Add({right_set, all});
    if (is_new) {
      std::vector<int> both;
      std::ranges::set_intersection(sets_[right_set], sets_[all], std::back_inserter(both));
      intersections_.push_back(sets_.Add(both).first);
    }
    const int common = intersections_[pair];
    if (sets_[common].empty()) return std::nullopt;
    return common == all ? kAnything : common;
  }

  std::vector<Part> PartsAt(const StateKey& key) {
    const auto [number, is_new] = contexts_.Add({key.phone, key.state, key.left, key.right_set});
    if (!is_new) return parts_[number];
    const auto tuple_for = [&](int right) {
      return arcs_.TupleOf(key.phone, key.state, {key.left, right});
    };
    std::vector<Part>& parts = parts_.emplace_back();
    std::map<int, std::vector<int>> rights_of;
    if (key.right_set == kAnything) {
      parts.push_back({tuple_for(hmms_.edge()), kAnything});
    } else {
      for (const int right : sets_[key.right_set]) rights_of[tuple_for(right)].push_back(right);
    }
    for (const auto& [tuple, rights] : rights_of) parts.push_back({tuple, sets_.Add(rights).first});
    return parts;
  }

  /// The transitions out of an HMM's state.
  void AddExits(const StateKey& key, float cost, std::vector<Arc>& arcs) {
    for (const auto [tuple, right_set] : PartsAt(key)) {
      for (const HmmArcs::Transition& exit : arcs_.ExitsOf(tuple)) {
        StateKey next{key.node, key.left, right_set, tuple, key.phone, exit.to};
        if (exit.to == std::ssize(hmms_.TopologyOf(key.phone)))
          next = {key.node, LeftClass(key.phone), Narrow(right_set, key.node).value_or(right_set),
                  tuple};
        arcs.push_back({exit.input, kEpsilon, cost + exit.cost, StateAt(next)});
      }
    }
  }

  void AddPhonesAndWords(const StateKey& key, std::vector<Arc>& arcs) {
    bool word_goes_on = false;
    for (const Arc& arc : phones_.states[key.node].arcs) {
      const int phone = arc.input - 1;
      if (arc.input != kEpsilon) {
        word_goes_on = key.node >= word_states_;
        const bool repeats = hmms_.is_ctc() && phone == key.left && phone != kBlankPhone;
        if (repeats || !Allows(key.right_set, phone)) continue;
        const int right_set = arcs_.DependsOnRight(phone) ? Followers(arc.next) : kAnything;
        AddExits({arc.next, arcs_.LeftClass(phone, key.left), right_set, kNoTuple, phone}, arc.cost,
                 arcs);
      } else if (key.right_set != kRestOfWord) {
        if (const std::optional<int> right_set = Narrow(key.right_set, arc.next))
          arcs.push_back({kEpsilon, arc.output, arc.cost,
                          StateAt({arc.next, key.left, *right_set, kNoTuple})});
      }
    }
    if (hmms_.is_ctc() && word_goes_on && key.right_set != kRestOfWord) {
      const int blank = arcs_.TupleOf(kBlankPhone, 0, {});
      arcs.push_back({arcs_.ExitsOf(blank).front().input, kEpsilon, 0,
                      StateAt({key.node, kBlankPhone, kRestOfWord, blank})});
    }
  }

  std::vector<Arc> ArcsAt(const StateKey& key) {
    std::vector<Arc> arcs;
    if (key.loop != kNoTuple) {
      const HmmArcs::Transition& loop = arcs_.LoopOf(key.loop);
      if (loop.input != kEpsilon)
        arcs.push_back({loop.input, kEpsilon, loop.cost, SharedStates::kItself});
    }
    if (key.phone == kBetweenPhones) {
      AddPhonesAndWords(key, arcs);
    } else {
      AddExits(key, 0, arcs);
    }
    return arcs;
  }

  /// A state on a cycle is added at once, and gets its arcs later. Any other gets its arcs first,
  /// so that it can share an equal state.
  int StateAt(const StateKey& key) {
    const bool is_between = key.phone == kBetweenPhones;
    const bool is_on_cycle = is_between ? key.node < word_states_ : arcs_.IsCyclic(key.phone);
    if (!is_between && !is_on_cycle) return shared_.With(ArcsAt(key));
    const auto [number, is_new] = keys_.Add(std::bit_cast<std::array<int, 6>>(key));
    if (!is_new) return states_[number];
    states_.push_back(0);
    const int state = is_on_cycle ? result_.AddState() : shared_.With(ArcsAt(key));
    if (is_on_cycle) unfilled_.emplace_back(key, state);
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
  Numbering<std::array<int, 6>> keys_;
  std::vector<int> states_;  // of each key
  std::vector<std::pair<StateKey, int>> unfilled_;
};

}  // namespace

Graph HmmGraphOf(const Graph& phones, int word_states, const HmmArcs& arcs,
                 const std::function<void(int)>& show_progress) {
  Graph graph = Expander(phones, word_states, arcs).Run(show_progress);
  arcs.Describe(graph);
  return graph;
}

}  // namespace doppio
