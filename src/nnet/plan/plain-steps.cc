#include "nnet/plan/plain-steps.h"

#include "nnet/components/routing.h"
#include "nnet/plan/plan-runner.h"

namespace doppio {
namespace {

void AddRead(PlanStep& step, const Component& component, int signal) {
  if (component.multiplies()) step.reads.push_back({signal, Format::kFactor});
  step.reads.push_back({signal, component.reads_rounded() ? Format::kAny : Format::kFloats});
}

void AddWrite(PlanStep& step, const Component& component, int signal) {
  step.writes.push_back({signal, component.writes_rounded() ? Format::kAny : Format::kFloats});
}

/// With what every step of the node may read.
PlanStep StepOf(const PlanNode& node, int i, Phase phase) {
  PlanStep step{.node = i, .phase = phase};
  for (const Tap& tap : node.taps) AddRead(step, *node.component, tap.signal);
  if (phase == Phase::kForward) return step;
  AddRead(step, *node.component, node.diff);
  if (!node.component->reads_rounded()) step.reads.push_back({i, Format::kFloats});
  return step;
}

void AddComponentSteps(PlanNode& node, int i) {
  Component* component = node.component;
  node.forward = StepOf(node, i, Phase::kForward);
  AddWrite(node.forward, *component, i);
  node.forward.run = [component, i](PlanRunner& runner) {
    component->Propagate(runner.ForwardPass(i));
  };
  if (node.diff == kNone) return;

  node.backward = StepOf(node, i, Phase::kBackward);
  for (const Tap& tap : node.taps) {
    if (tap.diff != kNone) AddWrite(node.backward, *component, tap.diff);
  }
  node.backward.run = [component, i, derives = !node.backward.writes.empty()](PlanRunner& runner) {
    const Pass pass = runner.BackwardPass(i);
    component->BeginBackward(pass);
    if (derives) component->Backpropagate(pass);
  };
  if (!component->is_trainable()) return;

  node.update = StepOf(node, i, Phase::kUpdate);
  node.update.run = [component, i](PlanRunner& runner) {
    component->Gradient(runner.BackwardPass(i), runner.optimizer());
  };
}

}  // namespace

PlacedRows Addend::Place(PlanRunner& runner, int diff) const {
  return {runner.View(signal),
          runner.FirstRow(span, diff),
          {.streams = runner.batch_streams(), .spread = spread}};
}

void AddPlainSteps(Plan& plan) {
  for (int i = 0; i < plan.size(); ++i) {
    PlanNode& node = plan.node(i);
    if (node.component != nullptr) AddComponentSteps(node, i);
    if (node.diff == kNone || plan.SoleReader(i) != kNone) continue;
    std::vector<Addend> addends;
    for (const auto [reader, k] : node.readers) {
      const Tap& tap = plan.node(reader).taps[k];
      addends.push_back({tap.diff, tap.span});
    }
    node.sum = SumStep(plan, i, std::move(addends));
  }
}

PlanStep SumStep(Plan& plan, int i, std::vector<Addend> addends) {
  const int diff = plan.node(i).diff;
  PlanStep step{.node = i, .phase = Phase::kBackward, .writes = {{diff, Format::kAny}}};
  for (const Addend& addend : addends) step.reads.push_back({addend.signal, Format::kAny});
  step.run = [diff, addends = std::move(addends)](PlanRunner& runner) {
    AddAddends(runner, addends, diff, /*overwrites=*/true);
  };
  return step;
}

void AddAddends(PlanRunner& runner, std::span<const Addend> addends, int diff, bool overwrites) {
  if (addends.empty()) return;
  std::vector<ScaledRows> terms;
  if (!overwrites) terms.push_back({{runner.View(diff)}});
  for (const Addend& addend : addends) terms.push_back({addend.Place(runner, diff), addend.scale});
  AddUp(runner.device(), terms, runner.View(diff));
}

}  // namespace doppio
