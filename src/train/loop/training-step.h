// One batch's way through a model: forward, loss, backward, update.
#pragma once

#include "nnet/plan/backward-pass.h"
#include "nnet/plan/fusion.h"
#include "nnet/nnet.h"
#include "optimizer/optimizer.h"
#include "train/loop/step.h"

namespace doppio {

class TrainingStep final : public Step {
 public:
  /// Moves the model, which must not be empty, to the device. It must outlive this.
  TrainingStep(Device& device, Nnet& nnet, const Objective& objective,
               const OptimizerOptions& optimizer, const ForwardOptions& options,
               Reducer* reducer = nullptr);

  Loss& loss() override { return loss_; }
  Optimizer& optimizer() { return optimizer_; }

  /// `earlier_steps` chooses the dropout's masks.
  void BeginIteration(const RatePlan& plan, int64_t earlier_steps);

  bool Reserve(int rows, int streams) override;
  MixedView Input(int rows) override { return forward_.Signal(0, rows); }
  void Run(const BatchTargets& targets, const BatchContext& batch) override;
  void Exchange(const StateExchange& state) override;

 private:
  /// The signal whose derivative the loss writes: the output, or a fused softmax's input.
  int ScoredSignal() const;
  void PropagateAndScore(const BatchTargets& targets, const BatchContext& batch);

  ForwardPass forward_;
  FusedOutput fused_output_;
  BackwardPass backward_;
  Loss loss_;
  Optimizer optimizer_;
};

}  // namespace doppio
