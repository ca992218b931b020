#include <memory>

#include "nnet/components/lstm-stack.h"
#include "nnet/plan/fusion.h"
#include "nnet/plan/plan-runner.h"

namespace doppio {
namespace {

/// The nodes from i on that make the highest stack which suits the card.
std::vector<int> StackFrom(const Plan& plan, int i, const GpuLimits& limits) {
  const auto learns = [&](int node) { return plan.nodes()[node].diff != kNone; };
  std::vector<int> nodes;
  std::vector<Lstm*> layers;
  for (int next = i; plan.As<Lstm>(next) != nullptr; next = plan.SoleReader(next)) {
    layers.push_back(plan.As<Lstm>(next));
    if (next != i && (learns(next) != learns(i) || !LstmStack::Suits(limits, layers))) break;
    nodes.push_back(next);
  }
  return nodes;
}

/// No recurrence is left for the upper layers' updates to run beside. So they wait for the lowest,
/// which at the end of a pass can spread its ops over several streams.
void GatherUpdates(Plan& plan, std::vector<int> nodes, const std::shared_ptr<LstmStack>& stack) {
  std::erase_if(nodes, [&](int i) { return !plan.node(i).update.run; });
  std::vector<PlanStep> updates(nodes.size());
  std::ranges::transform(nodes, updates.rbegin(), [&](int i) { return plan.node(i).update; });
  for (const int i : nodes) {
    PlanStep& step = plan.node(i).update;
    step.run = [=, plain = step.run, is_lowest = i == nodes.front()](PlanRunner& runner) {
      if (!stack->Takes(runner.BackwardPass(i))) return plain(runner);
      if (!is_lowest) return;
      for (const PlanStep& update : updates) {
        const InLayer layer(runner.device(), runner.plan().nodes()[update.node].layer,
                            update.phase);
        update.run(runner);
      }
    };
  }
}

/// The top node's steps run the recurrence of all. Each node keeps its input's derivative,
/// and its plain steps for a batch that the stack doesn't take.
void FuseStack(Plan& plan, const std::vector<int>& nodes) {
  std::vector<Lstm*> layers(nodes.size());
  std::ranges::transform(nodes, layers.begin(), [&](int i) { return plan.As<Lstm>(i); });
  const auto stack = std::make_shared<LstmStack>(layers);
  const auto passes = [nodes](PlanRunner& runner, auto pass_of) {
    std::vector<Pass> all;
    all.reserve(nodes.size());
    for (const int i : nodes) all.push_back((runner.*pass_of)(i));
    return all;
  };
  plan.node(nodes.back()).reserve = std::bind_front(&LstmStack::Reserve, stack);

  for (const int i : nodes) {
    PlanNode& node = plan.node(i);
    const bool is_top = i == nodes.back();
    node.forward.run = [=, plain = node.forward.run](PlanRunner& runner) {
      if (!stack->Takes(runner.ForwardPass(i))) return plain(runner);
      if (is_top) stack->Propagate(passes(runner, &PlanRunner::ForwardPass));
    };
    if (node.diff == kNone) continue;
    node.backward.run = [=, plain = node.backward.run, layer = node.component,
                         derives = node.taps.front().diff != kNone](PlanRunner& runner) {
      const Pass pass = runner.BackwardPass(i);
      if (!stack->Takes(pass)) return plain(runner);
      if (is_top) stack->BeginBackward(passes(runner, &PlanRunner::BackwardPass));
      if (derives) layer->Backpropagate(pass);
    };
  }
  GatherUpdates(plan, nodes, stack);
}

}  // namespace

void FuseLstmStacks(Plan& plan, const Device& device) {
  if (!device.is_gpu() || !plan.rounds()) return;
  std::vector<bool> is_taken(plan.size());
  for (int i = 0; i < plan.size(); ++i) {
    if (is_taken[i]) continue;
    const std::vector<int> nodes = StackFrom(plan, i, device.gpu_limits());
    if (nodes.size() < 2) continue;
    for (const int node : nodes) is_taken[node] = true;
    FuseStack(plan, nodes);
  }
}

}  // namespace doppio
