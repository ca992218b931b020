// Aligns an audio file with a text file: first by a recogniser's network, which tells what was said
// and how well it fits, and then by its Gaussian mixtures, which give better times.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "nnet/inference.h"
#include "recogniser/align/boundary-refiner.h"

namespace doppio {

/// Threads share one, and each runs a network of its own.
class FileAligner {
 public:
  FileAligner(const RecogniserFolder& folder, std::string_view lexicon_rxfilename, int threads,
              bool allows_narrowband);

  /// Nothing if the speech is too short for the words. Each thread gives its own number.
  std::optional<Alignment> Run(int thread, const AudioInput& audio,
                               std::string_view transcript_rxfilename);

 private:
  struct Network {
    explicit Network(const RecogniserFolder& folder);

    Device device;
    Inference inference;
  };

  RecogniserFolder folder_;
  RecogniserOptions options_;
  ModelFeatures features_;
  AlignmentUnits units_;
  WordMatcher matcher_;
  std::optional<BoundaryRefiner> refiner_;
  std::vector<std::unique_ptr<Network>> networks_;
};

}  // namespace doppio
