// A lattice as the search leaves it, with an arc for each frame.
#pragma once

#include <span>
#include <vector>

#include "decoder/search-graph.h"
#include "decoder/trellis.h"

namespace doppio {

/// State 0 is the start, and arcs lead to later states. A slack, which Kaldi calls an extra cost,
/// is what a path loses against the best one, at the search's scales. Slacks stay small, however
/// long the utterance.
class StateLattice {
 public:
  struct Arc {
    int next;
    int transition_id;  // or 0
    int output;
    bool is_word;
    float graph_cost;
    float acoustic_cost;
    float slack;
  };
  struct End {
    float slack = kNever;
    float graph_cost = 0;
  };

  StateLattice() = default;
  /// `to_end` is from Trellis::Prune(), and `ends` are those of the last nodes.
  StateLattice(const SearchGraph& graph, const Trellis& trellis, std::span<const float> to_end,
               std::span<const End> ends, int frames);

  int size() const { return static_cast<int>(ends_.size()); }
  int frames() const { return frames_; }
  std::span<const Arc> ArcsOf(int state) const {
    return {arcs_.data() + firsts_[state], arcs_.data() + firsts_[state + 1]};
  }
  const End& EndOf(int state) const { return ends_[state]; }
  /// The least from there on.
  float SlackAfter(int state) const { return to_end_[state]; }

 private:
  int frames_ = 0;
  std::vector<Arc> arcs_;
  std::vector<int> firsts_;  // of each state's arcs
  std::vector<End> ends_;
  std::vector<float> to_end_;
};

}  // namespace doppio
