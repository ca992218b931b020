// A weighted finite-state transducer. This header is also compiled as C++17, for OpenFst.
#pragma once

#include <limits>
#include <string>
#include <vector>

namespace doppio {

/// The label that stands for nothing. An arc with this input takes no time.
inline constexpr int kEpsilon = 0;
/// The output that marks the end of a pause, in a graph whose outputs mark ends.
inline constexpr int kPause = 1;
/// The cost of what can't happen. Costs are negative natural logarithms of probabilities.
inline constexpr float kNever = std::numeric_limits<float>::infinity();

struct Arc {
  int input;
  int output;
  float cost;
  int next;
};

/// The transition-ids of an arc with this input, and of a loop with it.
struct InputLabel {
  int pdf;
  int transition_id;
  int loop_id;
};

/// kPdfs are pdf + 1. A chain model is one that was trained by LF-MMI.
enum class InputKind { kPdfs, kTransitionIds, kChainTransitionIds };

struct Graph {
  struct State {
    std::vector<Arc> arcs;
    float final_cost = kNever;
  };

  std::vector<State> states;
  int start = 0;
  /// The names of the outputs, if they are known.
  std::vector<std::string> words;
  /// Whether each output stands where its word ends, and kPause where a pause does. That gives
  /// words their times.
  bool marks_ends = false;
  /// What the inputs 1, 2, ... stand for, if that is known.
  std::vector<InputLabel> inputs;
  InputKind input_kind = InputKind::kPdfs;

  int size() const { return static_cast<int>(states.size()); }
  size_t CountArcs() const {
    size_t count = 0;
    for (const State& state : states) count += state.arcs.size();
    return count;
  }

  int AddState() {
    states.emplace_back();
    return size() - 1;
  }
  void AddArc(int from, Arc arc) { states[from].arcs.push_back(arc); }
};

}  // namespace doppio
