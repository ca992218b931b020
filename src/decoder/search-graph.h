// A graph as the search reads it. It never changes, so threads share one.
#pragma once

#include <span>
#include <vector>

#include "fst/graph.h"
#include "hmm/transition-model.h"

namespace doppio {

class SearchGraph {
 public:
  /// What the inner loop needs of an arc.
  struct Move {
    int pdf;
    float cost;  // with the word penalty
    int next;
  };
  struct Labels {
    int transition_id;  // 0 if it reads no frame
    int output;
  };
  /// Arcs lie in one array by state. Those that read a frame come first.
  struct State {
    int first;
    int first_epsilon;
    int level;  // the most epsilons that lead here in a row
  };

  /// Without a `model`, the graph must know its inputs, or else they are pdf + 1. `word_penalty` is
  /// added to the cost of each word. Throws if there is a cycle that takes no frame.
  explicit SearchGraph(const Graph& graph, const TransitionModel* model = nullptr,
                       float word_penalty = 0);

  int size() const { return static_cast<int>(final_costs_.size()); }
  int start() const { return start_; }
  int pdfs() const { return pdfs_; }
  /// Whether a network may have more outputs than the graph is known to need.
  bool may_have_more_pdfs() const { return may_have_more_pdfs_; }

  const State& state(int id) const { return states_[id]; }
  int EndOf(int state) const { return states_[state + 1].first; }
  float FinalCostOf(int state) const { return final_costs_[state]; }
  const Move& move(int arc) const { return moves_[arc]; }
  void Prefetch(int arc) const { __builtin_prefetch(moves_.data() + arc); }
  const Labels& labels(int arc) const { return labels_[arc]; }
  /// An output that is neither nothing nor a pause.
  bool IsWord(int output) const { return output > last_non_word_; }
  float CostWithoutPenalty(int arc) const {
    return moves_[arc].cost - (IsWord(labels_[arc].output) ? word_penalty_ : 0);
  }

  /// From each state, the fewest frames that reach a final one.
  std::vector<int> FramesToEnd() const;

 private:
  void AddArc(const Graph& graph, const TransitionModel* model, int from, const Arc& arc);
  void FindLevels();

  int start_;
  int pdfs_ = 0;
  bool may_have_more_pdfs_;
  int last_non_word_;
  float word_penalty_;
  std::vector<State> states_;  // and one more, for EndOf()
  std::vector<float> final_costs_;
  std::vector<Move> moves_;
  std::vector<Labels> labels_;
};

}  // namespace doppio
