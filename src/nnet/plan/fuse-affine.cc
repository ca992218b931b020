#include "nnet/components/activation.h"
#include "nnet/components/affine-transform.h"
#include "nnet/plan/fusion.h"
#include "nnet/plan/plan-runner.h"

namespace doppio {
namespace {

ActivationComponent* FixedActivationAt(const Plan& plan, int i) {
  auto* activation = plan.As<ActivationComponent>(i);
  return activation != nullptr && activation->is_fixed() ? activation : nullptr;
}

/// Node i's bias and the activation after it run in its product.
void FuseForward(Plan& plan, AffineTransform* affine, int i) {
  const int after = plan.SoleReader(i);
  const ActivationComponent* activation = FixedActivationAt(plan, after);
  if (activation == nullptr) return;
  auto* next = plan.As<AffineTransform>(plan.SoleReader(after));
  PlanStep& step = plan.node(i).forward;
  step.writes = std::exchange(plan.node(after).forward, {}).writes;
  step.run = [=, tap = plan.node(i).taps.front()](PlanRunner& runner) {
    const MixedView out = runner.View(after);
    AddMatMat product = affine->Product(runner.View(tap), out);
    if (next != nullptr) product.next = next->weights();
    activation->PropagateAfter(runner.device(), product, affine->bias(), out);
  };
}

/// The derivative of the activation before node i runs in its backward product, if the device has
/// such an op. As two ops they stay two steps, so that the update can start between them.
void FuseBackward(Plan& plan, AffineTransform* affine, int i) {
  const int before = plan.node(i).taps.front().signal;
  ActivationComponent* activation = FixedActivationAt(plan, before);
  PlanNode& below = plan.node(before);
  if (activation == nullptr || plan.SoleReader(before) != i || below.diff == kNone) return;
  const auto product_of = [affine, from = plan.node(i).diff, to = below.diff](PlanRunner& runner) {
    return affine->BackwardProduct(runner.View(from), runner.View(to));
  };
  below.sum = std::exchange(plan.node(i).backward, {});
  below.sum.run = [=, in_diff = below.taps.front().diff](PlanRunner& runner) {
    const AddMatMat product = product_of(runner);
    if (!FusesProduct(runner.device(), product)) return runner.device().Run(product);
    activation->BackpropagateAfter(product, runner.BackwardPass(before),
                                   runner.plan().signals()[in_diff].floats_are_read);
  };
  below.backward.run = [=](PlanRunner& runner) {
    if (!FusesProduct(runner.device(), product_of(runner)))
      activation->Backpropagate(runner.BackwardPass(before));
  };
  plan.node(i).update_after = before;
}

/// The criterion adds node i's bias. Nothing else reads the logits, so their derivative takes their
/// place.
void FuseOutput(Plan& plan, AffineTransform* affine, int i) {
  const int output = plan.SoleReader(i);
  if (output == kNone || !plan.node(output).takes_bias) return;
  plan.node(output).bias = affine->bias();
  plan.signal(plan.node(output).taps.front().diff).floats_of = i;
  plan.node(i).forward.run = [=, tap = plan.node(i).taps.front()](PlanRunner& runner) {
    runner.device().Run(affine->Product(runner.View(tap), runner.View(i)));
  };
}

}  // namespace

void FuseAffineLayers(Plan& plan) {
  for (int i = 0; i < plan.size(); ++i) {
    auto* affine = plan.As<AffineTransform>(i);
    if (affine == nullptr) continue;
    FuseForward(plan, affine, i);
    FuseBackward(plan, affine, i);
    FuseOutput(plan, affine, i);
  }
}

}  // namespace doppio
