// A back-off model as an automaton, which graphs are built from and lattices are rescored with.
#pragma once

#include <vector>

#include "fst/graph.h"
#include "hmm/ngram-model.h"

namespace doppio {

/// The states are the empty history, and each n-gram that another continues. They keep their
/// numbers as n-grams.
class NgramStates {
 public:
  struct Step {
    int state;
    float cost;  // kNever if there is no such step
  };

  /// The model must outlive this.
  explicit NgramStates(const NgramModel& model);

  const NgramModel& model() const { return model_; }
  bool IsState(int ngram) const { return is_state_[ngram]; }

  /// To where a sentence starts.
  Step Start() const;
  /// By this n-gram, from its history.
  Step Take(int ngram) const;
  /// By the n-gram of this state and word, without backing off.
  Step TakeWord(int state, int word) const;
  /// To the next shorter history. The empty one has none.
  Step BackOff(int state) const;

 private:
  /// To the longest end of the n-gram that is a state. Whatever follows backs off from the longer
  /// ones, so this step pays for that.
  Step Shorten(int ngram, float cost) const;

  const NgramModel& model_;
  std::vector<bool> is_state_;
  std::vector<int> suffixes_;  // of each n-gram: the longest proper one that the model has
};

}  // namespace doppio
