// The steps in which each component runs its own ops.
#pragma once

#include "cumatrix/ops/row-blocks.h"
#include "nnet/plan/plan.h"

namespace doppio {

/// A term of a signal's derivative: `scale` times another signal, which stands for these frames.
struct Addend {
  int signal;
  FrameSpan span;
  float scale = 1;
  int spread = 1;  // it has only one in so many of them

  /// Among the rows of the derivative `diff`.
  PlacedRows Place(PlanRunner& runner, int diff) const;
};

void AddPlainSteps(Plan& plan);

/// The step that writes the sum of the addends into node i's derivative.
PlanStep SumStep(Plan& plan, int i, std::vector<Addend> addends);

/// Adds them to `diff`, or with `overwrites` puts their sum there.
void AddAddends(PlanRunner& runner, std::span<const Addend> addends, int diff, bool overwrites);

}  // namespace doppio
