// Context-dependent states: grows the trees that say which neighbours of a phone share a pdf.
#pragma once

#include <span>
#include <vector>

#include "hmm/tree-growing.h"

namespace doppio {

class TreeGrower {
 public:
  /// The alignments are for these HMMs, which must outlive this.
  explicit TreeGrower(const HmmSet& hmms)
      : hmms_(hmms), sums_(static_cast<size_t>(hmms.phones().size()) * hmms.states()) {}

  /// `vectors` has a row for each frame of the alignment.
  void Add(std::span<const int> alignment, ConstMatrixView vectors);

  /// The same phones with new trees. There are fewer pdfs than asked for if the frames run out.
  HmmSet Grow(const TyingOptions& options) const;

 private:
  std::vector<Question> FindQuestions() const;

  const HmmSet& hmms_;
  FrameCount frames_;
  std::vector<ContextSums> sums_;  // for each state of each phone
};

}  // namespace doppio
