// One step of contrastive divergence (CD-1) for an Rbm.
#pragma once

#include "base/command-line.h"
#include "cumatrix/ops/rbm.h"
#include "nnet/components/rbm.h"
#include "train/loop/step.h"

namespace doppio {

/// The momentum rises in steps, and the rate falls with 1 - momentum.
struct RbmOptions {
  float learn_rate = 0.4F;
  float momentum = 0.5F;
  float momentum_max = 0.9F;
  int momentum_steps = 40;
  int momentum_step_period = 500000;  // in frames
  float l2_penalty = 0.0002F;
  bool with_bug = true;  // the rate follows the schedule, but the momentum jumps to its end

  void Register(CommandLine& command_line);
  void Check() const;
};

/// Its loss is the squared error of the rebuilt data. It takes no targets.
class RbmStep final : public Step {
 public:
  /// Moves the Rbm to the device. It must outlive this.
  RbmStep(Device& device, Rbm& rbm, const RbmOptions& options, const PlanOptions& forward);

  Loss& loss() override { return loss_; }
  bool Reserve(const CriterionCapacity& capacity) override;
  MixedView Input(int rows, int /*streams*/) override { return visible_.view().RowRange(0, rows); }
  void Run(const BatchTargets& targets, const BatchContext& batch) override;
  void Exchange(const StateExchange& state) override;
  bool works_between_batches() const override { return true; }
  void AfterBatch(int frames) override;

  /// How often the model had to be shrunk so far (see GuardRbm). Waits for the device.
  int CountShrinks();

 private:
  /// Of one parameter.
  struct State {
    CuMatrix statistics;
    CuMatrix velocity;
  };

  void SetSchedule(float scheduled_momentum, float momentum);
  RbmUpdate UpdateOf(Parameter& parameter, State& state, int rows, float l2);

  Device& device_;
  Rbm& rbm_;
  RbmOptions options_;
  bool fuses_;
  bool rounds_;
  uint64_t key_;
  Loss loss_;
  CuArray<RbmControl> control_;
  CuArray<int> step_;
  int64_t frames_ = 0;
  int64_t stage_ = -1;  // of the schedule

  // The data's rows and then the rebuilt ones, so that one product gives both statistics.
  MixedMatrix visible_;
  MixedMatrix hidden_;
  MixedMatrix sample_;
  CuMatrix error_;
  CuMatrix moments_;
  State of_weights_;
  State of_visible_bias_;
  State of_hidden_bias_;
};

}  // namespace doppio
