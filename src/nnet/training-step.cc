#include "nnet/training-step.h"

#include <algorithm>

namespace doppio {
namespace {

constexpr std::string_view kLossLayer = "loss";

ForwardOptions ForLearning(ForwardOptions options) {
  options.learns = true;
  return options;
}

}  // namespace

TrainingStep::TrainingStep(Device& device, Nnet& nnet, Objective objective, const SgdOptions& sgd,
                           const ForwardOptions& options)
    : forward_(device, nnet.components(), nnet.input_dim(), ForLearning(options)),
      fused_output_(options.fuse && objective == Objective::kXent ? nnet.components()
                                                                  : ComponentList()),
      loss_(device, objective),
      optimizer_(device, nnet.Parameters(), sgd, options.fuse),
      lowest_trainable_(std::ranges::find_if(nnet.components(), &Component::is_trainable) -
                        nnet.components().begin()),
      diffs_(nnet.size() + 1) {
  if (fused_output_.size() > 0) forward_.DropOutput();
}

bool TrainingStep::Reserve(int rows, int streams) {
  if (!forward_.Reserve(rows, streams)) return false;
  const int capacity = forward_.capacity();
  loss_.Reserve(capacity);
  std::ranges::generate(diffs_, [] { return MixedMatrix(); });
  const int top = ScoredSignal();
  for (int i = std::min(lowest_trainable_ + 1, top); i <= top; ++i) {
    const int dim = forward_.Signal(i, 0).cols();
    if (!IsInPlace(i)) {
      diffs_[i] = MixedMatrix(forward_.device(), capacity, dim, forward_.Rounds(i - 1));
    } else if (forward_.Rounds(i - 1)) {
      rounded_logit_diff_ = BasicCuMatrix<Bf16>(forward_.device(), capacity, dim);
    }
  }
  return true;
}

MixedView TrainingStep::Diff(int i, int rows) {
  if (!IsInPlace(i)) return diffs_[i].view().RowRange(0, rows);
  return MixedView(forward_.Signal(i, rows), rounded_logit_diff_).RowRange(0, rows);
}

void TrainingStep::Run(const BatchTargets& targets, const BatchContext& batch) {
  PropagateAndScore(targets, batch);
  if (!batch.is_training) return;
  Backpropagate(static_cast<int>(targets.frames.size()), batch);
  forward_.EndTrainingStep();
}

int TrainingStep::ScoredSignal() const {
  return forward_.size() - (fused_output_.size() > 0 ? 1 : 0);
}

void TrainingStep::PropagateAndScore(const BatchTargets& targets, const BatchContext& batch) {
  const int rows = static_cast<int>(targets.frames.size());
  const MixedView last = forward_.Propagate(forward_.size() - fused_output_.size(), rows, batch);
  const bool needs_diff = batch.is_training || loss_.objective() == Objective::kMse;
  const MixedView diff = needs_diff ? Diff(ScoredSignal(), rows) : MixedView();
  if (fused_output_.size() == 0) {
    const InLayer layer(forward_.device(), kLossLayer, Phase::kForward);
    return loss_.Evaluate(last, targets, diff);
  }

  const MixedView logits = forward_.Signal(ScoredSignal(), rows);
  const InLayer output_layer =
      forward_.Enter(forward_.size() - fused_output_.size(), Phase::kForward);
  const ConstVectorView bias = fused_output_.Propagate(forward_.device(), last, logits);
  const InLayer loss_layer(forward_.device(), kLossLayer, Phase::kForward);
  loss_.EvaluateLogits(logits, bias, targets, diff);
}

Pass TrainingStep::BackwardPassOf(int i, int rows, const BatchContext& batch) {
  Pass pass = forward_.PassOf(i, rows, batch);
  pass.out_diff = Diff(i + 1, rows);
  if (i > lowest_trainable_) pass.in_diff = Diff(i, rows);
  return pass;
}

void TrainingStep::Backpropagate(int rows, const BatchContext& batch) {
  for (int i = ScoredSignal() - 1; i >= lowest_trainable_;) {
    Component& component = *forward_.components()[i];
    const Pass pass = BackwardPassOf(i, rows, batch);
    const auto update = [&] {
      const InLayer layer = forward_.Enter(i, Phase::kUpdate);
      component.Gradient(pass, optimizer_);
    };
    const InLayer layer = forward_.Enter(i, Phase::kBackward);
    component.BeginBackward(pass);
    if (i == lowest_trainable_) return update();

    const bool is_fused =
        forward_.fuses() && BackpropagateFused(forward_.components().first(i + 1), pass,
                                               BackwardPassOf(i - 1, rows, batch));
    if (!is_fused) component.Backpropagate(pass);
    // Nothing below needs this update, so it runs beside the rest of the backward pass.
    if (component.is_trainable()) pass.device.Beside(update);
    i -= is_fused ? 2 : 1;
  }
}

}  // namespace doppio
