// The ways through a StateLattice from one word to the next, which is its epsilon closure.
#pragma once

#include <span>
#include <vector>

#include "decoder/state-lattice.h"
#include "fst/lattice.h"

namespace doppio {

/// The costs of a stretch of a path.
struct PathCosts {
  float slack = 0;
  float graph = 0;
  float acoustic = 0;

  PathCosts operator+(const PathCosts& other) const {
    return {slack + other.slack, graph + other.graph, acoustic + other.acoustic};
  }
  PathCosts operator-(const PathCosts& other) const {
    return {slack - other.slack, graph - other.graph, acoustic - other.acoustic};
  }
};

/// The best way up to and through one word's arc; or without a word, to Lattice::kEnd.
struct WordStep {
  int word;
  int next;
  PathCosts costs;
  int backpointer;  // for AppendIds()
};

class WordSteps {
 public:
  /// The lattice must outlive this.
  WordSteps(const StateLattice& lattice, float beam);

  /// Those within the beam.
  std::span<const WordStep> From(int state);
  /// The bytes that it has written so far, which also measure its time.
  int64_t bytes() const { return bytes_; }
  /// Adds the step's transition-ids. With `marks`, minus each output stands among them too.
  void AppendIds(const WordStep& step, bool marks, std::vector<int>& ids) const;

 private:
  struct Backpointer {
    const StateLattice::Arc* arc;
    int previous;  // or -1
  };
  struct Visit {
    int origin = -1;  // the state whose closure this is part of
    PathCosts costs;
    Backpointer backpointer;
  };

  std::vector<WordStep> Find(int origin);
  int Keep(Backpointer backpointer);

  const StateLattice& lattice_;
  float beam_;
  int64_t bytes_ = 0;
  std::vector<int> numbers_;  // of each state in steps_, or -1
  std::vector<std::vector<WordStep>> steps_;
  std::vector<Visit> visits_;  // of each state
  std::vector<Backpointer> backpointers_;
};

}  // namespace doppio
