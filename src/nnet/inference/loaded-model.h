// What turns features into scores, apart from how it is run.
#pragma once

#include "nnet/input/feature-transform.h"
#include "nnet/inference.h"

namespace doppio {

/// A model with the files that the options name, each checked against the others.
struct LoadedModel {
  LoadedModel(Nnet nnet, const InferenceOptions& options);

  int output_dim() const { return (model.empty() ? transform : model).output_dim(); }

  // Each is checked against those before it, so their order matters.
  Nnet model;  // without its softmax, under --no-softmax
  Nnet transform;
  int subsampling;
  FeatureCheck check;
  Vector log_priors;  // empty without --class-frame-counts
};

}  // namespace doppio
