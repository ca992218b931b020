// The network that stands in front of a model, and the checks on what goes into the two.
#pragma once

#include <string>

#include "matrix/matrix-view.h"
#include "nnet/nnet.h"

namespace doppio {

/// Reads the transform for `model`. An empty name gives an empty transform.
Nnet ReadFeatureTransform(const std::string& rxfilename, const Nnet& model);

/// What a model with its feature transform takes.
class FeatureCheck {
 public:
  FeatureCheck(const Nnet& transform, const Nnet& model);

  /// 0 if both are empty, and any width will do.
  int dim() const { return dim_; }

  /// Throws if an utterance is of another width, or holds NaN or infinity.
  void operator()(ConstMatrixView features) const;

 private:
  int dim_;
  bool has_transform_;
};

}  // namespace doppio
