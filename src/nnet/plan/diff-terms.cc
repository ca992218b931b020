#include "nnet/plan/diff-terms.h"

#include "nnet/components/routing.h"
#include "nnet/plan/fusion.h"

namespace doppio {
namespace {

bool IsRouting(Plan& plan, int i) {
  return plan.As<SumComponent>(i) != nullptr || plan.As<Subsample>(i) != nullptr;
}

/// For a reader that IsRouting().
Addend AddendFrom(Plan& plan, SignalReader reader) {
  const PlanNode& node = plan.node(reader.node);
  Addend addend{node.diff};
  if (SubsamplesBypass(plan, reader.node)) addend = AddendFrom(plan, node.readers.front());
  if (const auto* sum = plan.As<SumComponent>(reader.node))
    addend.scale = sum->scales()[reader.tap];
  addend.span = node.taps[reader.tap].span;
  addend.spread = node.component->subsampling();
  return addend;
}

/// Tdnns and routing nodes lose their backward steps to the signals that they read.
void PullDerivative(Plan& plan, int i) {
  PlanNode& node = plan.node(i);
  if (plan.As<Tdnn>(i) != nullptr || IsRouting(plan, i)) node.backward = {};
  if (SubsamplesBypass(plan, i)) return;
  const DiffTerms terms = TermsOf(plan, i);
  if (terms.products.empty() && !terms.has_routing) return;
  node.sum = SumStep(plan, i, terms.addends);
  if (terms.products.empty()) return;
  for (const SignalReader reader : terms.products) {
    PlanNode& above = plan.node(reader.node);
    node.sum.reads.push_back({above.diff, Format::kFactor});
    // An update must follow the last reader of the old weights. That is the lowest, which is met
    // first.
    if (above.update_after == kNone) above.update_after = i;
  }
  node.sum.node = terms.products.front().node;
  node.sum.run = [terms](PlanRunner& runner) { terms.Run(runner, AddPlaced()); };
}

}  // namespace

bool SubsamplesBypass(Plan& plan, int i) {
  return plan.As<Subsample>(i) != nullptr && SoleReaderAs<SumComponent>(plan, i) != kNone;
}

DiffTerms TermsOf(Plan& plan, int i) {
  DiffTerms terms{plan.node(i).diff};
  for (const SignalReader reader : plan.node(i).readers) {
    const PlanNode& node = plan.node(reader.node);
    if (plan.As<Tdnn>(reader.node) != nullptr) {
      terms.products.push_back(reader);
    } else if (IsRouting(plan, reader.node)) {
      terms.addends.push_back(AddendFrom(plan, reader));
      terms.has_routing = true;
    } else {
      terms.addends.push_back({node.taps[reader.tap].diff, node.taps[reader.tap].span});
    }
  }
  return terms;
}

void PullDerivatives(Plan& plan) {
  for (int i = 0; i < plan.size(); ++i) {
    if (plan.node(i).diff != kNone) PullDerivative(plan, i);
  }
}

}  // namespace doppio
