// The model with which align-audio places boundaries: a Gaussian mixture (GMM) for each pdf.
//
// A network recognises far better, but it sees far enough to put a boundary anywhere nearby. A
// mixture over cepstra and their derivatives puts it where the spectrum changes.
#pragma once

#include <string_view>

#include "cumatrix/device.h"
#include "matrix/matrix.h"

namespace doppio {

/// The inputs of the mixtures: of a speaker's normalised log mel features, 13 cepstra with their
/// deltas and delta-deltas; then the squares of those; and then a 1.
Matrix MixtureInputs(ConstMatrixView features);

/// A Gaussian with a diagonal covariance has a log density that is linear in those inputs. So the
/// model is one matrix, with a row for each component, and its file is a matrix of Kaldi's.
class GaussianMixtures {
 public:
  static constexpr int kDim = 39;
  static constexpr int kInputs = 2 * kDim + 1;

  /// Each of the pdfs has equally many rows, which follow each other.
  GaussianMixtures(Matrix weights, int pdfs);
  static GaussianMixtures Read(std::string_view rxfilename, int pdfs);

  const Matrix& weights() const { return weights_; }
  int components() const { return weights_.rows() / pdfs_; }

  /// frames x pdfs: the log likelihood of each pdf's best component. The device must be a CPU.
  Matrix Scores(Device& device, ConstMatrixView inputs) const;

 private:
  Matrix weights_;
  int pdfs_;
};

/// The weight of those scores against a graph's costs.
inline constexpr float kMixtureScale = 0.1F;

}  // namespace doppio
