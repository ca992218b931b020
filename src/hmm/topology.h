// The states of one phone's HMM, and the transitions between them.
#pragma once

#include <algorithm>
#include <vector>

namespace doppio {

struct HmmState {
  struct Transition {
    int to;  // a state; the number of states stands for the phone's end
    float probability;

    bool operator==(const Transition&) const = default;
  };

  /// Each pdf class of a phone has a decision tree. The first frame in a state is scored by one
  /// class, and its further frames by the other, which differs only in LF-MMI's topology.
  int forward_class;
  int loop_class;
  std::vector<Transition> transitions;

  bool operator==(const HmmState&) const = default;
};

using Topology = std::vector<HmmState>;

/// A chain of states, in which staying and leaving are equally likely.
inline Topology ChainOf(int states) {
  Topology topology;
  for (int s = 0; s < states; ++s) topology.push_back({s, s, {{s, 0.5F}, {s + 1, 0.5F}}});
  return topology;
}

/// The same for longer frames: a state may lead to any later one, so one frame can be a whole
/// phone.
inline Topology SkippingChainOf(int states) {
  Topology topology;
  for (int s = 0; s < states; ++s) {
    topology.push_back({s, s, {{s, 0.5F}}});
    for (int to = s + 1; to <= states; ++to)
      topology.back().transitions.push_back({to, 0.5F / static_cast<float>(states - s)});
  }
  return topology;
}

inline int CountPdfClasses(const Topology& topology) {
  int last = -1;
  for (const HmmState& state : topology)
    last = std::max({last, state.forward_class, state.loop_class});
  return last + 1;
}

}  // namespace doppio
