// Gives an alignment the boundaries that a recogniser's Gaussian mixtures find.
#pragma once

#include <span>

#include "hmm/graph-builder.h"
#include "recogniser/align/alignment.h"
#include "recogniser/align/gaussian-mixtures.h"

namespace doppio {

/// It never changes, so threads share one.
class BoundaryRefiner {
 public:
  /// The lexicon must be the one whose words Refine() is given.
  BoundaryRefiner(const RecogniserFolder& folder, std::string_view lexicon_rxfilename);

  const GaussianMixtures& mixtures() const { return mixtures_; }

  /// Aligns each phrase again, with `frames` from mixtures(). Unknown words and left-out speech
  /// stay where they are, and so does a phrase that is too short for three frames in each phone.
  void Refine(std::span<const TypedWord> words, SpeechFrames& frames, Alignment& alignment) const;

 private:
  struct Phrase;
  void Realign(const Phrase& phrase, SpeechFrames& frames) const;

  GraphBuilder builder_;
  GaussianMixtures mixtures_;
};

}  // namespace doppio
