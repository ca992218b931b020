// Voice activity detection inside an exported network, since Vosk gives the network every frame.
//
// Training utterances have no long pauses, so a network's scores for one are arbitrary. They bring
// in words, and the silence pdfs of different neighbours drift apart and change the nearest word.
#pragma once

#include <set>

#include "convert/nnet3/nnet3-builder.h"
#include "feat/fbank.h"
#include "hmm/transition-model.h"

namespace doppio {

class PauseGate {
 public:
  /// The filterbanks must be logarithmic. `priors` are those that Kaldi will divide the outputs by,
  /// if any.
  PauseGate(const FbankOptions& fbank, const TransitionModel& transitions, Vector priors);

  /// Leaves `scores` as they are near a sound that rises or falls. Elsewhere, the pdfs of
  /// silence's loops get one score, and the rest a far lower one.
  Nnet3Value Apply(Nnet3Builder& builder, const Nnet3Value& features,
                   const Nnet3Value& scores) const;

 private:
  /// A column.
  Matrix ScoresInPause(int pdfs) const;

  float units_per_db_;  // of the features
  std::set<int> silence_pdfs_;
  Vector priors_;
};

}  // namespace doppio
