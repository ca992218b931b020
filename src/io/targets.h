// Public header.
#pragma once

#include "io/codec.h"
#include "matrix/posterior.h"

namespace doppio {

/// One utterance's training targets, from a table of either alignments or posteriors.
struct Targets {
  /// In binary, an alignment of zeros has the same bytes as a posterior of empty frames. Such an
  /// entry is kEither, and only the table's other entries can tell which was meant.
  enum class Form { kAlignment, kPosterior, kEither };

  Form form;
  Posterior posterior;  // an alignment, and kEither, as one entry of weight 1 for each frame
};

template <>
struct Codec<Targets> {
  static Targets Read(Input& input);
};

}  // namespace doppio
