// Viterbi training of Gaussian mixtures: estimate, split, align again.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "hmm/graph-builder.h"
#include "recogniser/align/gaussian-mixtures.h"

namespace doppio {

struct MixtureUtterance {
  Matrix inputs;  // from MixtureInputs()
  std::vector<std::string> words;
  std::vector<int> alignment;  // to start from
};

/// The number of components doubles after every second pass, up to `components`. The result is the
/// same for any number of threads.
GaussianMixtures TrainMixtures(const GraphBuilder& builder, std::span<MixtureUtterance> utterances,
                               int components, int passes, int threads);

}  // namespace doppio
