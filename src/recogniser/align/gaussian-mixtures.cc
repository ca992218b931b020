#include "recogniser/align/gaussian-mixtures.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "cumatrix/ops/add-mat-mat.h"
#include "feat/deltas.h"
#include "feat/dot.h"
#include "io/codec.h"

namespace doppio {

Matrix MixtureInputs(ConstMatrixView features) {
  constexpr int kCepstra = GaussianMixtures::kDim / 3;
  Matrix dct(kCepstra, features.cols());
  for (int k = 0; k < kCepstra; ++k) {
    for (int b = 0; b < dct.cols(); ++b)
      dct(k, b) = static_cast<float>(std::cos(std::numbers::pi * k * (b + 0.5) / dct.cols()));
  }
  Matrix cepstra(features.rows(), kCepstra);
  for (int t = 0; t < features.rows(); ++t) {
    for (int k = 0; k < kCepstra; ++k) cepstra(t, k) = Dot(features.Row(t), dct.Row(k));
  }
  const Matrix values = Deltas({}).Compute(cepstra);
  Matrix inputs(features.rows(), GaussianMixtures::kInputs);
  for (int t = 0; t < inputs.rows(); ++t) {
    const auto squares = std::ranges::copy(values.Row(t), inputs.Row(t).begin()).out;
    *std::ranges::transform(values.Row(t), squares, [](float x) { return x * x; }).out = 1;
  }
  return inputs;
}

GaussianMixtures::GaussianMixtures(Matrix weights, int pdfs)
    : weights_(std::move(weights)), pdfs_(pdfs) {
  Require(weights_.cols() == kInputs && weights_.rows() % pdfs == 0 && !FindNonFinite(weights_),
          "these are no Gaussian mixtures for {} pdfs", pdfs);
}

GaussianMixtures GaussianMixtures::Read(std::string_view rxfilename, int pdfs) {
  Matrix weights = ReadObject<Matrix>(rxfilename);
  return InContext(rxfilename, [&] { return GaussianMixtures(std::move(weights), pdfs); });
}

Matrix GaussianMixtures::Scores(Device& device, ConstMatrixView inputs) const {
  constexpr int kBlock = 128;  // frames, so that their components stay in the cache
  Matrix scores(inputs.rows(), pdfs_);
  Matrix of_components(kBlock, weights_.rows());
  for (int first = 0; first < inputs.rows(); first += kBlock) {
    const int count = std::min(kBlock, inputs.rows() - first);
    device.Run(AddMatMat{.a = inputs.RowRange(first, count),
                         .b = Transposed(weights_.view()),
                         .c = of_components.view().RowRange(0, count)});
    for (int t = 0; t < count; ++t) {
      for (int pdf = 0; pdf < pdfs_; ++pdf)
        scores(first + t, pdf) =
            std::ranges::max(of_components.Row(t).subspan(pdf * components(), components()));
    }
  }
  return scores;
}

}  // namespace doppio
