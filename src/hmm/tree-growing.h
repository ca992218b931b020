// Grows phonetic decision trees. Each frame comes with a vector, and a split is good if it lowers
// their squared distance from the means of their leaves. The questions are found the same way, by
// merging phones that sound alike.
#pragma once

#include <functional>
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

/// The frames of one tree, by their context.
using ContextSums = std::map<Neighbours, VectorSum>;

/// The frames that the trees have seen.
class FrameCount {
 public:
  /// Throws unless `vectors` has `labels` rows, all finite and as wide as earlier ones.
  void Add(ConstMatrixView vectors, size_t labels);
  /// The most pdfs that the options allow, given the `roots` of the trees.
  int PdfsFor(const TyingOptions& options, int roots) const;

 private:
  int width_ = 0;
  int64_t frames_ = 0;
};

/// Every set that arises while the two nearest are merged again and again, but for that of all.
std::vector<std::vector<int>> ClusterPhones(std::vector<VectorSum> sums);

/// Makes the best split until there are `most_leaves`, or none is left. The roots are the first
/// leaves, and each split gives the contexts for which its question holds to the next new leaf.
void SplitLeaves(std::span<const ContextSums> roots, std::span<const Question> questions,
                 int most_leaves, int min_frames,
                 const std::function<void(int leaf, const Question&)>& split);

}  // namespace doppio
