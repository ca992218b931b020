// The network that stands in front of a model, and the checks on what goes into the two.
#pragma once

#include <string>

#include "matrix/matrix-view.h"
#include "nnet/nnet.h"

namespace doppio {

/// The transform that --feature-transform names: none if it is empty, and for "auto" the one that
/// `model` records. A file's own record is no part of it. The model keeps no transform.
Nnet ChooseFeatureTransform(const std::string& flag, Nnet& model);

/// The width of the last of several inputs if it is called "ivector", and else 0.
int IvectorDim(const Nnet& model);

/// What a model with its feature transform takes.
class FeatureCheck {
 public:
  /// Throws if an embedding's ids would be computed on the device, where they can't be checked.
  /// With `has_ivector_table`, the features come without the model's i-vector.
  FeatureCheck(const Nnet& transform, const Nnet& model, bool has_ivector_table = false);

  /// 0 if both are empty, and any width will do.
  int dim() const { return dim_; }

  bool takes_ids() const { return vocabulary_size_ > 0; }

  /// Throws if an utterance is of another width, or holds NaN, infinity or a bad id.
  void operator()(ConstMatrixView features) const;

 private:
  int dim_;
  int ivector_dim_;      // that is part of dim_
  int transformed_dim_;  // 0 without a transform
  int vocabulary_size_;  // 0 unless the features are ids
};

}  // namespace doppio
