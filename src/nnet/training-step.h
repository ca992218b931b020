// One batch's way through a model: forward, loss, backward, update.
#pragma once

#include <vector>

#include "nnet/forward-pass.h"
#include "nnet/fusion.h"
#include "nnet/loss.h"
#include "nnet/nnet.h"
#include "nnet/optimizer.h"

namespace doppio {

/// After Reserve(), a step neither allocates nor waits, so it can be recorded.
class TrainingStep {
 public:
  /// Moves the model, which must not be empty, to the device. It must outlive this.
  TrainingStep(Device& device, Nnet& nnet, Objective objective, const SgdOptions& sgd,
               const ForwardOptions& options);

  Loss& loss() { return loss_; }
  Optimizer& optimizer() { return optimizer_; }

  /// Makes room for batches of `rows` frames. Returns whether recorded steps are now invalid.
  bool Reserve(int rows, int streams);

  /// Where the batch goes before Run().
  MixedView Input(int rows) { return forward_.Signal(0, rows); }

  /// Adds the batch to the loss and, in training, learns from it.
  void Run(const BatchTargets& targets, const BatchContext& batch);

 private:
  /// The signal whose derivative the loss writes: the output, or a fused softmax's input.
  int ScoredSignal() const;
  void PropagateAndScore(const BatchTargets& targets, const BatchContext& batch);
  Pass BackwardPassOf(int i, int rows, const BatchContext& batch);
  void Backpropagate(int rows, const BatchContext& batch);
  /// Nothing reads an affine layer's logits after the loss, so their derivative takes their place.
  bool IsInPlace(int i) const { return i == ScoredSignal() && fused_output_.size() == 2; }
  MixedView Diff(int i, int rows);

  ForwardPass forward_;
  FusedOutput fused_output_;
  Loss loss_;
  Optimizer optimizer_;
  int lowest_trainable_;            // derivatives go no further down
  std::vector<MixedMatrix> diffs_;  // one for each signal above that
  BasicCuMatrix<Bf16> rounded_logit_diff_;
};

}  // namespace doppio
