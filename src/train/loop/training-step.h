// One batch's way through a model: forward, loss, backward, update.
#pragma once

#include "nnet/nnet.h"
#include "optimizer/optimizer.h"
#include "train/loop/step.h"

namespace doppio {

/// The objective that `text` names for this model; see Objective::Parse().
Objective ObjectiveFor(std::string_view text, const Nnet& nnet, float label_smoothing = 0,
                       bool fuse = true, const LfMmiOptions& lfmmi = {},
                       const LatticeLossOptions& lattice = {});

class TrainingStep final : public Step {
 public:
  /// Moves the model, which must not be empty, to the device. It must outlive this.
  TrainingStep(Device& device, Nnet& nnet, Objective objective, const OptimizerOptions& optimizer,
               const PlanOptions& options, Reducer* reducer = nullptr);

  Loss& loss() override { return loss_; }
  Optimizer& optimizer() { return optimizer_; }

  /// `earlier_steps` chooses the dropout's masks.
  void BeginIteration(const RatePlan& plan, int64_t earlier_steps);

  bool Reserve(const CriterionCapacity& capacity) override;
  MixedView Input(int rows, int streams) override { return runner_.Input(rows, streams); }
  InputWindow input_window() const override { return runner_.input_window(); }
  void Run(const BatchTargets& targets, const BatchContext& batch) override;
  void Exchange(const StateExchange& state) override;
  bool works_between_batches() const override { return optimizer_.has_constraints(); }
  void AfterBatch(int frames) override;

 private:
  /// The plan's outputs, and the one that each task scores.
  struct Scored {
    std::vector<PlanOutput> outputs;
    std::vector<int> output_of_task;
  };

  static Scored FindScored(const Nnet& nnet, const Objective& objective);
  void ForwardAndScore(const BatchTargets& targets, const BatchContext& batch);

  Loss loss_;
  Scored scored_;
  PlanRunner runner_;
  Optimizer optimizer_;
  Reducer* reducer_;
  int steps_since_constraint_ = 0;
  Recording constrain_;
};

}  // namespace doppio
