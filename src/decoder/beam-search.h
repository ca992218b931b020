// Viterbi search with a beam: the cheapest paths through a graph that read an utterance's frames.
#pragma once

#include <span>
#include <vector>

#include "base/command-line.h"
#include "decoder/search-graph.h"
#include "decoder/state-lattice.h"
#include "decoder/timed-word.h"
#include "decoder/trellis.h"
#include "matrix/matrix.h"

namespace doppio {

struct SearchOptions {
  /// A frame costs this times minus its score. A program may leave it 0, until it knows the graph.
  float acoustic_scale = 1;
  /// Paths that cost this much more than the best are dropped, within the two limits below.
  float beam = kNever;
  int min_active = 200;
  int max_active = std::numeric_limits<int>::max();
  /// Paths that end within this of the best are kept for the lattice.
  float lattice_beam = 0;

  void Register(CommandLine& command_line, std::string_view usual_scale);
  void Check() const;
};

struct Path {
  struct Output {
    int label;
    int frames_before;
  };

  // Of each frame.
  std::vector<int> pdfs;
  std::vector<int> transition_ids;
  std::vector<float> scores;

  std::vector<Output> outputs;
  double cost = 0;
  /// If no path reached a final state, this is the best of the others. If none lasted through all
  /// frames, it is empty.
  bool is_complete = false;
};

/// For a graph that marks ends.
std::vector<TimedWord> TimedWordsOf(const Path& path);

/// Its memory follows the beam and the recording's length, and not the size of the graph.
class BeamSearch {
 public:
  /// The graph must outlive this.
  explicit BeamSearch(const SearchGraph& graph) : graph_(graph) {}

  /// Starts an utterance.
  void Begin(const SearchOptions& options);
  /// Reads its next frames. `scores` is frames x pdfs: logarithms of likelihoods, up to a constant
  /// for each frame. `min_active` may have a value for each frame, in place of the option's.
  void Advance(ConstMatrixView scores, std::span<const int> min_active = {});
  /// As if the utterance ended here. More frames may follow.
  Path BestPath() const;
  /// Ends the utterance, and gives the paths within the lattice beam.
  StateLattice Finish();

  /// Begin(), Advance() and BestPath().
  Path Run(ConstMatrixView scores, const SearchOptions& options,
           std::span<const int> min_active = {});

  /// From now on, drops each path that can't reach a final state by the end of an utterance of so
  /// many frames. Then the beam can't lose all that do.
  void KeepOnlyPathsThatCanEnd(int frames) {
    frames_to_end_ = graph_.FramesToEnd();
    all_frames_ = frames;
  }

 private:
  /// A place of the hash table from states to this frame's nodes. An earlier node marks it as free.
  struct Slot {
    int state = 0;
    int node = -1;
  };

  /// A node of the frame before that is within the beam, and its arcs that read a frame.
  struct Source {
    int node;
    float cost;
    int first_arc;
    int end_arc;
  };

  std::span<const Trellis::Node> last_nodes() const {
    return std::span(trellis_.nodes).last(states_.size());
  }
  float Cutoff(float best, int min_active);
  void ReadFrame(ConstVectorView scores, int min_active);
  void FollowEpsilons(float cutoff);
  void Offer(int from, int arc, float cost, float score);
  Slot& SlotOf(int state);
  void AddNode(Slot& slot, int state, float cost);
  /// The cost of a path that ends in each last node. If none is final, they all count as such.
  std::vector<float> EndCosts(bool& is_complete) const;

  const SearchGraph& graph_;
  SearchOptions options_;
  std::vector<int> frames_to_end_;  // empty unless they are asked for
  int all_frames_ = 0;
  int frames_left_ = 0;  // after the one that is being read
  int frames_ = 0;

  Trellis trellis_;
  double offset_ = 0;  // taken off the last nodes' costs, to keep them near 0
  size_t links_to_prune_ = 0;

  int first_node_ = 0;       // of this frame
  std::vector<int> states_;  // of its nodes
  std::vector<Source> sources_;
  std::vector<Slot> slots_;
  std::vector<std::vector<int>> waiting_;  // by level: places in states_ with epsilons to follow
  std::vector<float> costs_;
};

}  // namespace doppio
