// In a fused backward pass a signal pulls its derivative from its readers, so that the products of
// all Tdnns above it and a bypass meet in one op.
#pragma once

#include "cumatrix/multiply-then.h"
#include "nnet/components/tdnn.h"
#include "nnet/plan/plain-steps.h"
#include "nnet/plan/plan-runner.h"

namespace doppio {

/// The terms of a signal's derivative.
struct DiffTerms {
  int diff;
  std::vector<SignalReader> products;  // taps of Tdnns
  std::vector<Addend> addends;
  bool has_routing = false;  // a sum or a Subsample is among its readers

  ProductSum Products(PlanRunner& runner) const {
    const MixedView whole = runner.View(diff);
    ProductSum sum{whole.rows(), whole.cols()};
    for (const auto [reader, k] : products) {
      const PlanNode& node = runner.plan().nodes()[reader];
      sum.terms.push_back({runner.View(node.diff), runner.plan().As<Tdnn>(reader)->WeightsOf(k),
                           runner.FirstRow(node.taps[k].span, diff)});
    }
    return sum;
  }

  /// Runs the products with an epilogue that adds the first addend, and writes the derivative.
  template <typename Epilogue>
  void Run(PlanRunner& runner, Epilogue epilogue) const {
    epilogue.y = runner.View(diff);
    if (!addends.empty()) {
      epilogue.beta = addends.front().scale;
      epilogue.other = addends.front().Place(runner, diff);
    }
    SumProductsThen(runner.device(), Products(runner), epilogue, runner.scratch());
    if (addends.size() > 1)
      AddAddends(runner, std::span(addends).subspan(1), diff, /*overwrites=*/false);
  }
};

DiffTerms TermsOf(Plan& plan, int i);

/// Whether node i only lowers the frame rate of a bypass.
bool SubsamplesBypass(Plan& plan, int i);

}  // namespace doppio
