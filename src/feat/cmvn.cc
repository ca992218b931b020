#include "feat/cmvn.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/log.h"

namespace doppio {
namespace {

constexpr double kVarianceFloor = 1e-20;  // Kaldi's

DoubleMatrix WithZeroSquares(const DoubleMatrix& sums) {
  DoubleMatrix stats(2, sums.cols());
  std::ranges::copy(sums.Row(0), stats.Row(0).begin());
  return stats;
}

}  // namespace

void AccumulateCmvnStats(ConstMatrixView features, ConstVectorView weights, DoubleMatrix& stats) {
  const int dim = features.cols();
  Require(stats.rows() == 2 && stats.cols() == dim + 1,
          "frames of {} values need statistics of 2 x {}, not {} x {}", dim, dim + 1, stats.rows(),
          stats.cols());
  Require(weights.empty() || std::ssize(weights) == features.rows(), "{} weights for {} frames",
          weights.size(), features.rows());
  for (int t = 0; t < features.rows(); ++t) {
    const double weight = weights.empty() ? 1 : weights[t];
    for (int c = 0; c < dim; ++c) {
      const double x = features(t, c);
      stats(0, c) += weight * x;
      stats(1, c) += weight * x * x;
    }
    stats(0, dim) += weight;
  }
}

Moments ComputeMoments(const DoubleMatrix& stats) {
  Require(stats.rows() == 2 && stats.cols() >= 2,
          "expected CMVN statistics of 2 x (dimension + 1), as compute-cmvn-stats writes them, "
          "but found a matrix of {} x {}",
          stats.rows(), stats.cols());
  const int dim = stats.cols() - 1;
  const double count = stats(0, dim);
  Require(std::isfinite(count) && count >= 1,
          "the CMVN statistics count {} frames, but at least 1 is needed", count);

  Moments moments;
  for (int c = 0; c < dim; ++c) {
    Require(std::isfinite(stats(0, c)) && std::isfinite(stats(1, c)),
            "the CMVN statistics of column {} are not finite: sum {}, sum of squares {}", c,
            stats(0, c), stats(1, c));
    const double mean = stats(0, c) / count;
    moments.mean.push_back(mean);
    moments.variance.push_back(stats(1, c) / count - mean * mean);
  }
  return moments;
}

CmvnTransform::CmvnTransform(const DoubleMatrix& stats, const CmvnOptions& options) {
  const bool sums_only = stats.rows() == 1 && !options.norm_vars;
  auto [mean, variance] = ComputeMoments(sums_only ? WithZeroSquares(stats) : stats);
  const int dim = static_cast<int>(mean.size());
  if (!options.norm_vars) variance.assign(dim, 1);
  for (const int c : options.skip_dims) {
    Require(c >= 0 && c < dim, "--skip-dims names column {}, but the columns are 0 to {}", c,
            dim - 1);
    mean[c] = 0;
    variance[c] = 1;
  }

  for (int c = 0; c < dim; ++c) {
    if (variance[c] < kVarianceFloor) {
      Warn("Column {} is constant; its variance is floored at {}", c, kVarianceFloor);
    }
    const double deviation = std::sqrt(std::max(variance[c], kVarianceFloor));
    shift_.push_back(static_cast<float>(options.reverse ? mean[c] / deviation : -mean[c]));
    scale_.push_back(static_cast<float>(options.reverse ? deviation : 1 / deviation));
  }
}

void CmvnTransform::Apply(MatrixView features) const {
  Require(features.cols() == std::ssize(shift_),
          "frames have {} values but the CMVN statistics are for {}", features.cols(),
          shift_.size());
  for (int t = 0; t < features.rows(); ++t) {
    const VectorView x = features.Row(t);
    for (size_t c = 0; c < x.size(); ++c) x[c] = (x[c] + shift_[c]) * scale_[c];
  }
}

}  // namespace doppio
