// What the training loop does with each batch.
#pragma once

#include "criterion/loss.h"
#include "io/state-exchange.h"
#include "nnet/plan/plan-runner.h"

namespace doppio {

/// After Reserve(), Run() neither allocates nor waits, so it can be recorded.
class Step {
 public:
  virtual ~Step() = default;

  virtual Loss& loss() = 0;

  /// Makes room. Rows count the outputs. Returns whether recorded steps are now invalid.
  virtual bool Reserve(const CriterionCapacity& capacity) = 0;

  /// Where the batch goes before Run(), and which frames it takes.
  virtual MixedView Input(int rows, int streams) = 0;
  virtual InputWindow input_window() const { return {}; }

  /// Adds the batch to the loss and, in training, learns from it.
  virtual void Run(const BatchTargets& targets, const BatchContext& batch) = 0;

  /// All that later steps depend on, but for the model's parameters and the loss's sums.
  virtual void Exchange(const StateExchange& state) = 0;

  /// Whether AfterBatch() must come before the next batch runs. If not, a GPU runs several first.
  virtual bool works_between_batches() const { return false; }
  /// Is called for each training batch, outside the recording.
  virtual void AfterBatch(int /*frames*/) {}
};

}  // namespace doppio
