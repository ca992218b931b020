// What an HMM's state looks like in a graph, in each context.
#pragma once

#include <vector>

#include "fst/graph.h"
#include "hmm/hmm-set.h"
#include "hmm/transition-model.h"

namespace doppio {

/// As in Kaldi, a state's first frame is read by the transition out of it, and its loop comes after
/// that. Tuples are numbered as in TransitionModelOf().
class HmmArcs {
 public:
  struct Transition {
    int to;
    int input;
    float cost;
  };

  /// The inputs are pdf + 1 if the HMMs are plain, unless `wants_transition_ids`. `hmms` must
  /// outlive this.
  HmmArcs(const HmmSet& hmms, bool wants_transition_ids);

  const HmmSet& hmms() const { return hmms_; }
  const TransitionModel& model() const { return model_; }
  /// Tells a graph what its inputs stand for.
  void Describe(Graph& graph) const;

  int TupleOf(int phone, int state, Neighbours neighbours) const;
  const std::vector<Transition>& ExitsOf(int tuple) const { return states_[tuple].exits; }
  /// Its input is kEpsilon if there is none.
  const Transition& LoopOf(int tuple) const { return states_[tuple].loop; }

  /// The first phone that the trees can't tell from this left neighbour: those of `phone`, and all.
  int LeftClass(int phone, int left) const { return phones_[phone].left_classes[left]; }
  int LeftClass(int left) const { return left_classes_[left]; }
  bool DependsOnRight(int phone) const { return phones_[phone].depends_on_right; }
  /// Whether a transition leads to an earlier state, as in Kaldi's usual silence.
  bool IsCyclic(int phone) const { return phones_[phone].is_cyclic; }

 private:
  struct Phone {
    std::vector<int> left_classes;
    bool depends_on_right;
    bool is_cyclic;
  };
  struct State {
    std::vector<Transition> exits;
    Transition loop{};
  };

  void AddPhones();
  void AddState(int tuple);

  const HmmSet& hmms_;
  TransitionModel model_;
  InputKind kind_;
  std::vector<InputLabel> inputs_;
  std::vector<Phone> phones_;
  std::vector<int> left_classes_;
  std::vector<State> states_;  // of each tuple
};

}  // namespace doppio
