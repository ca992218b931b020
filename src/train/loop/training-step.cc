#include "train/loop/training-step.h"

namespace doppio {
namespace {

constexpr std::string_view kLossLayer = "loss";
constexpr std::string_view kOptimizerLayer = "optimizer";

ForwardOptions ForLearning(ForwardOptions options) {
  options.learns = true;
  return options;
}

}  // namespace

TrainingStep::TrainingStep(Device& device, Nnet& nnet, const Objective& objective,
                           const OptimizerOptions& optimizer, const ForwardOptions& options,
                           Reducer* reducer)
    : forward_(device, nnet.components(), nnet.input_dim(), ForLearning(options)),
      fused_output_(options.fuse && objective.Is(LossKind::kXent) ? nnet.components()
                                                                  : ComponentList()),
      // Nothing reads an affine layer's logits after the loss, so their derivative takes their
      // place.
      backward_(forward_, ScoredSignal(), /*top_is_in_place=*/fused_output_.size() == 2),
      loss_(device, objective),
      optimizer_(device, nnet.Parameters(), optimizer, options.fuse, reducer) {
  if (fused_output_.size() > 0) forward_.DropOutput();
}

void TrainingStep::BeginIteration(const RatePlan& plan, int64_t earlier_steps) {
  optimizer_.BeginIteration(plan);
  forward_.SetTrainingSteps(earlier_steps);
}

bool TrainingStep::Reserve(int rows, int streams) {
  if (!forward_.Reserve(rows, streams)) return false;
  loss_.Reserve(forward_.capacity());
  backward_.Reserve(/*to_input=*/false);
  return true;
}

void TrainingStep::Run(const BatchTargets& targets, const BatchContext& batch) {
  if (!batch.is_training) return PropagateAndScore(targets, batch);
  const int rows = static_cast<int>(targets.frames.size());
  optimizer_.BeginStep(batch.sequences.share);
  PropagateAndScore(targets, batch);
  backward_.Run(rows, batch, optimizer_);
  forward_.EndTrainingStep();
  const InLayer layer(forward_.device(), kOptimizerLayer, Phase::kUpdate);
  optimizer_.EndStep(rows);
}

// The room for batches counts too: it decides between kernels, which round differently.
void TrainingStep::Exchange(const StateExchange& state) {
  int rows = forward_.capacity();
  int streams = forward_.streams();
  state("rows", rows);
  state("streams", streams);
  Reserve(rows, streams);
  forward_.Exchange(state);
  optimizer_.Exchange(state.Part("optimizer"));
}

int TrainingStep::ScoredSignal() const {
  return forward_.size() - (fused_output_.size() > 0 ? 1 : 0);
}

void TrainingStep::PropagateAndScore(const BatchTargets& targets, const BatchContext& batch) {
  const int rows = static_cast<int>(targets.frames.size());
  const MixedView last = forward_.Propagate(forward_.size() - fused_output_.size(), rows, batch);
  const bool needs_diff = batch.is_training || !loss_.objective().Is(LossKind::kXent);
  const MixedView diff = needs_diff ? backward_.Diff(ScoredSignal(), rows) : MixedView();
  if (fused_output_.size() == 0) {
    const InLayer layer(forward_.device(), kLossLayer, Phase::kForward);
    return loss_.Evaluate(last, targets, batch.sequences, diff);
  }

  const MixedView logits = forward_.Signal(ScoredSignal(), rows);
  const InLayer output_layer =
      forward_.Enter(forward_.size() - fused_output_.size(), Phase::kForward);
  const ConstVectorView bias = fused_output_.Propagate(forward_.device(), last, logits);
  const InLayer loss_layer(forward_.device(), kLossLayer, Phase::kForward);
  loss_.EvaluateLogits(logits, bias, targets, diff);
}

}  // namespace doppio
