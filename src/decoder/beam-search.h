// Viterbi search with a beam: the cheapest path through a graph that reads an utterance's frames.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/command-line.h"
#include "fst/graph.h"
#include "hmm/transition-model.h"
#include "matrix/matrix.h"

namespace doppio {

struct SearchOptions {
  /// A frame costs this times minus its score. A program may leave it 0, until it knows the graph.
  float acoustic_scale = 1;
  /// Paths that cost this much more than the best are dropped, within the two limits below.
  float beam = kNever;
  int min_active = 200;
  int max_active = std::numeric_limits<int>::max();

  void Register(CommandLine& command_line, std::string_view usual_scale);
  void Check() const;
};

struct Path {
  struct Output {
    int label;
    int frames_before;
  };

  std::vector<int> inputs;  // of each frame
  std::vector<Output> outputs;
  double cost = 0;
  /// If no path reached a final state, this is the best of the others. If none lasted through all
  /// frames, it is empty.
  bool is_complete = false;
};

class BeamSearch {
 public:
  /// The graph's inputs are `model`'s transition-ids, or without one pdf + 1. It has no cycle of
  /// epsilons. `word_penalty` is added to the cost of each word.
  explicit BeamSearch(const Graph& graph, const TransitionModel* model = nullptr,
                      float word_penalty = 0);

  /// `scores` is frames x pdfs: logarithms of likelihoods, up to a constant for each frame.
  /// `min_active` may have a value for each frame, in place of the option's.
  Path Run(ConstMatrixView scores, const SearchOptions& options,
           std::span<const int> min_active = {});

  /// From now on, drops each path that has too few frames left to reach a final state. Then the
  /// beam can't lose all that do.
  void KeepOnlyPathsThatCanEnd();

 private:
  /// What the inner loop needs of an arc. Arcs lie in one array by state, those that read a frame
  /// first.
  struct Move {
    int pdf;
    float cost;
    int next;
  };
  struct Labels {
    int input;
    int output;
  };
  struct Moves {
    int first;
    int first_epsilon;
    int end;
  };

  /// The last arc of a path, and where steps_ has the rest. -1 is none.
  struct Step {
    int arc;
    int previous;
  };
  /// The best path into a state.
  struct Token {
    int state;
    float cost;
    Step last;
  };

  float Cutoff(const SearchOptions& options);
  /// Returns what was taken off all costs to keep them near 0.
  float ReadFrame(ConstVectorView scores, const SearchOptions& options);
  void FollowEpsilons(float cutoff);
  /// Returns where tokens_ has it, or -1 if its state has a better one.
  int Offer(const Token& token);
  int Keep(Step step);
  void ForgetDeadSteps();
  Path BestPath() const;

  int start_;
  int pdfs_;
  bool may_have_more_pdfs_;
  std::vector<Moves> moves_of_;
  std::vector<float> final_costs_;
  std::vector<Move> moves_;
  std::vector<Labels> labels_;  // of each move

  std::vector<int> frames_to_end_;  // the fewest from each state; empty unless they are asked for
  int frames_left_ = 0;             // after the one that is being read

  std::vector<Token> tokens_;
  std::vector<Token> old_tokens_;  // a frame earlier
  std::vector<int> token_of_;      // each state; stale unless that token names the state
  std::vector<Step> steps_;
  std::vector<int> pending_;  // tokens whose epsilons are still to follow
  std::vector<float> costs_;
};

}  // namespace doppio
