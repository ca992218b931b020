#include "fst/lattice.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace doppio {
namespace {

/// The states that `start` reaches, each after all that lead to it.
std::vector<int> TopologicalOrder(const Lattice& lattice, int start) {
  std::vector<int> ways_in(lattice.size());
  std::vector<int> order = {start};
  for (size_t i = 0; i < order.size(); ++i) {
    for (const LatticeArc& arc : lattice.arcs[order[i]]) {
      Require(arc.next != start, "the lattice has a cycle");
      if (arc.next != Lattice::kEnd && ways_in[arc.next]++ == 0) order.push_back(arc.next);
    }
  }
  const size_t reached = std::exchange(order, {start}).size();
  for (size_t i = 0; i < order.size(); ++i) {
    for (const LatticeArc& arc : lattice.arcs[order[i]]) {
      if (arc.next != Lattice::kEnd && --ways_in[arc.next] == 0) order.push_back(arc.next);
    }
  }
  Require(order.size() == reached, "the lattice has a cycle");
  return order;
}

}  // namespace

void Lattice::Sort(int start) {
  if (empty()) return;
  std::vector<int> order = TopologicalOrder(*this, start);
  for (int i = static_cast<int>(order.size()) - 1; i >= 0; --i) {
    std::erase_if(arcs[order[i]], [&](const LatticeArc& arc) {
      return arc.next != kEnd && arcs[arc.next].empty();
    });
  }
  std::erase_if(order, [&](int state) { return arcs[state].empty(); });

  std::vector<int> new_numbers(size());
  for (int i = 0; i < std::ssize(order); ++i) new_numbers[order[i]] = i;
  std::vector<std::vector<LatticeArc>> sorted(order.empty() ? 0 : order.size() + 1);
  for (const int state : order) {
    for (LatticeArc& arc : arcs[state])
      arc.next = arc.next == kEnd ? static_cast<int>(order.size()) : new_numbers[arc.next];
    sorted[new_numbers[state]] = std::move(arcs[state]);
  }
  arcs = std::move(sorted);
}

int Lattice::CountFrames() const {
  size_t frames = 0;
  for (int state = 0; state < last(); state = arcs[state][0].next)
    frames += arcs[state][0].transition_ids.size();
  return static_cast<int>(frames);
}

}  // namespace doppio
