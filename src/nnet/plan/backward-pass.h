// Runs the components of a ForwardPass in reverse, as far down as derivatives are needed.
#pragma once

#include <vector>

#include "nnet/plan/forward-pass.h"

namespace doppio {

class BackwardPass {
 public:
  /// Derivatives start at the signal `top`. If `top_is_in_place`, that one overwrites its signal.
  BackwardPass(ForwardPass& forward, int top, bool top_is_in_place = false);

  /// After the forward pass's. With `to_input`, derivatives can go down to signal 0.
  void Reserve(bool to_input);

  /// That of signal i. The caller writes the top one.
  MixedView Diff(int i, int rows);

  /// Derivatives and updates, each of those beside the derivatives below it.
  void Run(int rows, const BatchContext& batch, Optimizer& optimizer);

  /// The same in two halves, for a nested model.
  void RunDerivatives(int rows, const BatchContext& batch, bool to_input);
  void RunUpdates(int rows, const BatchContext& batch, Optimizer& optimizer);

 private:
  /// Calls passed(i) once component i has no more use for its old parameters.
  template <typename Passed>
  void Descend(int rows, const BatchContext& batch, bool to_input, const Passed& passed);
  Pass PassOf(int i, int rows, const BatchContext& batch, bool with_in_diff);
  void Update(int i, int rows, const BatchContext& batch, Optimizer& optimizer);

  ForwardPass& forward_;
  int top_;
  bool top_is_in_place_;
  int lowest_trainable_;
  std::vector<MixedMatrix> diffs_;
  BasicCuMatrix<Bf16> rounded_top_;  // if that is in place
};

}  // namespace doppio
