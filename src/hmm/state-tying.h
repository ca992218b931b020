// Context-dependent states: grows the trees that say which neighbours of a phone share a pdf.
//
// Each frame comes with a vector, and a split is good if it lowers their squared distance from the
// means of their pdfs. The questions are found the same way, by merging phones that sound alike.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "hmm/hmm-set.h"
#include "matrix/matrix.h"

namespace doppio {

struct TyingOptions {
  int pdfs = 0;          // 0 to suit the phones and the frames
  int min_frames = 100;  // of a pdf that a split makes or leaves
};

/// The number and the sum of some frames' vectors.
struct VectorSum {
  double count = 0;
  std::vector<double> sum;

  /// With a weight of -1, takes `other` out.
  void Add(const VectorSum& other, double weight = 1);
  /// By how much their squared distance from their mean is less than that from 0.
  double Fit() const;
};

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
  int UsualPdfs() const;

  const HmmSet& hmms_;
  int width_ = 0;
  int64_t frames_ = 0;
  std::vector<std::map<Neighbours, VectorSum>> sums_;  // for each state of each phone
};

}  // namespace doppio
