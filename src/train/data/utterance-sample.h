// A few utterances from all over a pass, on which models can be compared afterwards.
#pragma once

#include <vector>

#include "train/data/utterance-reader.h"

namespace doppio {

class UtteranceSample {
 public:
  /// Is given each utterance in turn, and keeps the starts of 16 to 32 at even distances.
  void Offer(const Utterance& utterance);

  /// Gives back about 800 frames of them, so that scoring costs the same after any pass; or all.
  class Source final : public UtteranceSource {
   public:
    Source(const UtteranceSample& sample, bool takes_all);
    std::optional<Utterance> Next() override;

   private:
    std::vector<Utterance> chosen_;
    size_t next_ = 0;
  };

 private:
  std::vector<Utterance> kept_;
  int64_t offered_ = 0;
  int64_t distance_ = 1;
};

}  // namespace doppio
