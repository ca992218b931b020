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
  /// Throws if an embedding's ids would be computed on the device, where they can't be checked.
  FeatureCheck(const Nnet& transform, const Nnet& model);

  /// 0 if both are empty, and any width will do.
  int dim() const { return dim_; }

  bool takes_ids() const { return vocabulary_size_ > 0; }

  /// Throws if an utterance is of another width, or holds NaN, infinity or a bad id.
  void operator()(ConstMatrixView features) const;

 private:
  int dim_;
  bool has_transform_;
  int vocabulary_size_;  // 0 unless the features are ids
};

}  // namespace doppio
