// Public header. Cepstral mean and variance normalisation (CMVN).
//
// The statistics of D-column features are a 2 x (D + 1) matrix. Row 0 holds the sum of each
// column and then the number of frames; row 1 holds the sums of squares and then 0.
#pragma once

#include <vector>

#include "matrix/matrix.h"

namespace doppio {

/// The statistics of no frames with `dim` columns.
inline DoubleMatrix EmptyCmvnStats(int dim) { return {2, dim + 1}; }

/// Adds `features` to `stats`. `weights` has an entry for each frame, or is empty for all ones.
void AccumulateCmvnStats(ConstMatrixView features, ConstVectorView weights, DoubleMatrix& stats);

/// One entry for each column of the features.
struct Moments {
  std::vector<double> mean, variance;
};

/// Throws for a bad shape, a count below 1 or a value that is not finite. The variance is not
/// floored: that of a constant column is zero or, by rounding, slightly negative.
Moments ComputeMoments(const DoubleMatrix& stats);

struct CmvnOptions {
  bool norm_vars = false;      // divide by the standard deviation, too
  bool reverse = false;        // give normalised features the mean and variance of the statistics
  std::vector<int> skip_dims;  // columns to leave alone
};

/// y = (x + shift) * scale, with a shift and a scale for each column.
class CmvnTransform {
 public:
  /// Without `norm_vars`, row 0 of the statistics is enough.
  CmvnTransform(const DoubleMatrix& stats, const CmvnOptions& options);

  /// Works in place.
  void Apply(MatrixView features) const;

 private:
  Vector shift_;
  Vector scale_;
};

}  // namespace doppio
