// What turns features into scores, apart from how it is run.
#pragma once

#include "nnet/inference.h"
#include "nnet/input/feature-transform.h"

namespace doppio {

/// Cuts the model down to the output that the options name, or else to its first.
void KeepChosenOutput(Nnet& nnet, const InferenceOptions& options);

/// A model with the files that the options name, each checked against the others.
struct LoadedModel {
  LoadedModel(Nnet nnet, const InferenceOptions& options);

  int output_dim() const { return (model.empty() ? transform : model).output_dim(); }

  // Each is checked against those before it, so their order matters.
  Nnet model;  // with one output, and under --no-softmax without its softmax
  Nnet transform;
  int subsampling;
  FeatureCheck check;
  Vector log_priors;  // empty without --class-frame-counts
};

}  // namespace doppio
