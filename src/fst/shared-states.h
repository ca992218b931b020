// Minimises a graph while it is built from its ends backwards: equal states become one.
#pragma once

#include <algorithm>
#include <bit>
#include <span>

#include "base/hash-index.h"
#include "fst/graph.h"

namespace doppio {

class SharedStates {
 public:
  /// As an arc's `next`, it makes a loop.
  static constexpr int kItself = -1;

  explicit SharedStates(Graph& graph) : graph_(graph) {}

  /// The state with these arcs, which is not final. It is added unless this has added it before.
  int With(std::span<const Arc> arcs) {
    uint64_t hash = 1;
    for (const Arc& arc : arcs)
      hash =
          HashOf(std::array{arc.input, arc.output, std::bit_cast<int>(arc.cost), arc.next}, hash);
    const int state = index_.FindOrAdd(hash, graph_.size(), [&](int other) {
      return std::ranges::equal(arcs, graph_.states[other].arcs, [&](const Arc& a, const Arc& b) {
        return a.input == b.input && a.output == b.output && a.cost == b.cost &&
               (a.next == kItself ? other : a.next) == b.next;
      });
    });
    if (state == graph_.size()) Fill(graph_.AddState(), arcs);
    return state;
  }

  /// For a state that had to be added before its arcs were known, because it lies on a cycle.
  void Fill(int state, std::span<const Arc> arcs) {
    graph_.states[state].arcs.assign(arcs.begin(), arcs.end());
    for (Arc& arc : graph_.states[state].arcs) arc.next = arc.next == kItself ? state : arc.next;
  }

 private:
  Graph& graph_;
  HashIndex index_;
};

}  // namespace doppio
