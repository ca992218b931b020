// From features to a network's input: the feature transform, subsampling, and the context that the
// network needs. Training and inference both go through this.
//
// The device holds each frame once. The end of the transform runs while a batch is gathered, where
// it can. The rest runs before that, on one utterance at a time.
#pragma once

#include <deque>
#include <vector>

#include "nnet/plan/plan-runner.h"

namespace doppio {

/// Some neighbouring components of a chain, and how to run them.
struct ChainPart {
  ComponentList components;
  PlanOptions options;
};

/// Some columns of a frame on their way through a Splice, an AddShift and a Rescale, in that order
/// and each optional. Randomize can do that while it gathers a batch.
struct GatheredColumns {
  int input_dim;
  std::span<const int> offsets;
  ConstVectorView shift;
  ConstVectorView scale;

  int output_dim() const { return input_dim * std::max<int>(offsets.size(), 1); }
};

class InputStage {
 public:
  /// The parts make up the transform, and may be empty. This moves them to the device; they must
  /// outlive it. `dim` is the features' width.
  InputStage(Device& device, std::vector<ChainPart> transform, int dim);

  /// Whether frames must go through Transform(), and their width after that.
  bool transforms_utterances() const { return !runners_.empty(); }
  int dim() const { return dim_; }
  void Transform(ConstMatrixView utterance, const BatchContext& batch, MatrixView to);

  /// Runs `op`, with what is left of the transform filled in.
  void Gather(Randomize op);

 private:
  Device& device_;
  std::deque<PlanRunner> runners_;
  int dim_;
  /// Side by side. There are several if the transform ends in a ParallelComponent, as when a
  /// speaker's vector follows the features.
  std::vector<GatheredColumns> groups_;
};

}  // namespace doppio
