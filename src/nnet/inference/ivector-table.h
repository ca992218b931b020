// The i-vectors that Kaldi's programs have made for the utterances.
#pragma once

#include <optional>
#include <string>

#include "feat/speaker-map.h"
#include "nnet/inference.h"

namespace doppio {

/// Throws unless an utterance's `rows` i-vectors, one for each period, about cover its frames.
void CheckOnlineIvectors(int rows, int period, int frames);

class IvectorTable {
 public:
  /// `dim` is the model's, or 0 if it takes none. Throws if the options don't suit that.
  IvectorTable(const InferenceOptions& options, int dim);

  /// One row, or a row for each period of the frames. It is empty without a table.
  Matrix Read(const std::string& utterance, int frames);
  void Close();

 private:
  Matrix Find(const std::string& utterance, int frames);

  int dim_;
  int period_;
  SpeakerMap speakers_;
  std::optional<RandomAccessReader<Vector>> fixed_;
  std::optional<RandomAccessReader<Matrix>> online_;
};

}  // namespace doppio
