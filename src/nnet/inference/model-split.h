// Where a forward pass stops treating utterances one by one, and joins them into a batch.
#pragma once

#include <cstdint>
#include <string>

#include "nnet/nnet.h"

namespace doppio {

/// The feature transform and the model as one chain, cut in two. The *front* runs on each
/// utterance alone. The *back* runs on the batch.
struct ModelSplit {
  int front_size = 0;  // in components
  int64_t left = 0;    // frames that the front reads before the one that it computes
  int64_t right = 0;
  bool back_has_context = false;  // or else it treats each row alone
};

/// Why running in chunks would change the result, in words that follow "--chunk-size". Empty if it
/// would not.
std::string ObstacleToChunks(const Nnet& transform, const Nnet& model, int subsampling);

/// The front takes the transform's Splices up to the first LSTM. With `in_chunks` it takes a plain
/// chain's too, because only the front sees beyond a chunk. Subsampling and a model's context come
/// between the two, so with either the front is the whole transform.
ModelSplit SplitModel(const Nnet& transform, const Nnet& model, bool in_chunks, int subsampling);

}  // namespace doppio
