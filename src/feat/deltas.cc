#include "feat/deltas.h"

#include <algorithm>

#include "base/error.h"

namespace doppio {
namespace {

constexpr int kLimit = 999;  // Kaldi's, for both the order and the window

/// The least-squares slope over frames -window..window: tap j is j / sum(j^2).
Vector SlopeKernel(int window) {
  const double sum_of_squares = window * (window + 1.0) * (2 * window + 1) / 3;
  Vector kernel;
  for (int j = -window; j <= window; ++j) kernel.push_back(static_cast<float>(j / sum_of_squares));
  return kernel;
}

Vector Convolve(const Vector& a, const Vector& b) {
  Vector result(a.size() + b.size() - 1);
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) result[i + j] += a[i] * b[j];
  }
  return result;
}

/// Adds to each frame of `out` the frames of `in` around it, weighted by `kernel`.
void AddFiltered(const Vector& kernel, ConstMatrixView in, MatrixView out) {
  const int reach = static_cast<int>(kernel.size()) / 2;
  for (int t = 0; t < in.rows(); ++t) {
    const VectorView y = out.Row(t);
    for (int j = -reach; j <= reach; ++j) {
      const ConstVectorView x = in.Row(std::clamp(t + j, 0, in.rows() - 1));
      const float tap = kernel[j + reach];
      for (size_t c = 0; c < y.size(); ++c) y[c] += tap * x[c];
    }
  }
}

}  // namespace

void DeltaOptions::Register(CommandLine& command_line) {
  command_line.Add("delta-order", &order, "The highest derivative");
  command_line.Add("delta-window", &window, "Frames on each side that each order looks at");
  command_line.Add("truncate", &truncate, "If not 0, first keep only this many columns");
}

Deltas::Deltas(const DeltaOptions& options) : truncate_(options.truncate), kernels_{Vector{1}} {
  Require(options.order >= 0 && options.order <= kLimit, "--delta-order is {} but must be 0 to {}",
          options.order, kLimit);
  Require(options.window >= 1 && options.window <= kLimit,
          "--delta-window is {} but must be 1 to {}", options.window, kLimit);
  Require(truncate_ >= 0, "--truncate is {} but can't be negative", truncate_);
  // Every order has a kernel of its own over the original frames, as in Kaldi. Near the edges
  // that differs from taking deltas of deltas.
  const Vector slope = SlopeKernel(options.window);
  for (int n = 1; n <= options.order; ++n) kernels_.push_back(Convolve(kernels_.back(), slope));
}

Matrix Deltas::Compute(ConstMatrixView features) const {
  Require(truncate_ <= features.cols(), "--truncate is {} but frames have only {} values",
          truncate_, features.cols());
  const int dim = truncate_ > 0 ? truncate_ : features.cols();
  const int orders = static_cast<int>(kernels_.size());
  Matrix out(features.rows(), orders * dim);
  for (int n = 0; n < orders; ++n) {
    AddFiltered(kernels_[n], features.ColRange(0, dim), out.view().ColRange(n * dim, dim));
  }
  return out;
}

}  // namespace doppio
