// The decision trees of LF-MMI's HMMs. All marked forms of a phone start in one tree for its first
// pdf and one for its loop. Questions ask about the left neighbour, or the place in the word.
#pragma once

#include <span>
#include <vector>

#include "hmm/tree-growing.h"

namespace doppio {

class BiphoneGrower {
 public:
  /// The HMMs must outlive this.
  explicit BiphoneGrower(const HmmSet& hmms);

  /// `vectors` has a row for each frame of the phone alignment.
  void Add(std::span<const int> phone_alignment, ConstMatrixView vectors);
  /// The same phones with new trees. There are fewer pdfs than asked for if the frames run out.
  HmmSet Grow(const TyingOptions& options) const;

 private:
  std::vector<Question> FindQuestions() const;

  const HmmSet& hmms_;
  // Of each phone and of the edge, which counts as silence.
  std::vector<int> bases_;      // its number without its mark
  std::vector<int> positions_;  // its mark
  FrameCount frames_;
  // For each pdf class of each base. A context is the left base and, as `right`, the position.
  std::vector<ContextSums> sums_;
};

}  // namespace doppio
