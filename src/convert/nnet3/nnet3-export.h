// One of our models, with its feature transform, as a network of Kaldi's nnet3.
#pragma once

#include <functional>

#include "convert/nnet3/nnet3-builder.h"
#include "nnet/nnet.h"

namespace doppio {

struct Nnet3ExportOptions {
  int subsampling = 1;
  bool repeats_frames = false;  // those that subsampling drops get the nearest output
  bool logs_softmax = false;    // a final <Softmax> gives logarithms, as Kaldi's decoders need them
  int merged_frames = 1;  // an output is the mean of its own and the next frames, so many in all
  Vector input_scales;    // for the features, if it has any
  /// If set, its result replaces the first output.
  std::function<Nnet3Value(Nnet3Builder&, const Nnet3Value& features, const Nnet3Value& output)>
      finish;
};

/// The transform may be empty. Throws, and names the component, if nnet3 can't express one.
Nnet3Builder ExportNnet3(const Nnet& transform, const Nnet& model,
                         const Nnet3ExportOptions& options);

}  // namespace doppio
