// The objective, and its running sums on the device.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cumatrix/cu-matrix.h"
#include "cumatrix/ops/losses.h"
#include "cumatrix/pinned-vector.h"

namespace doppio {

enum class Objective { kXent, kMse };

/// From the value of --objective-function.
Objective ParseObjective(std::string_view name);

LossSums Total(const PinnedVector<LossSums>& rows);

/// The mean for a frame. Cross-entropy comes less the targets' own entropy, so its best is 0.
double AverageLoss(const LossSums& sums);

/// The lines that Kaldi's scripts parse. `progress` is the loss of each stretch of frames.
std::string DescribeLoss(Objective objective, int dim, const LossSums& sums,
                         std::span<const double> progress);

class Loss {
 public:
  Loss(Device& device, Objective objective);

  Objective objective() const { return objective_; }

  /// Makes room for batches of `rows` frames, and keeps the sums.
  void Reserve(int rows);
  void Reset();

  /// Adds a batch to the sums and writes its derivative. Cross-entropy takes an empty `diff`.
  void Evaluate(ConstMatrixView output, const BatchTargets& targets, const MixedView& diff);
  /// The same for the cross-entropy of softmax(logits + bias).
  void EvaluateLogits(ConstMatrixView logits, ConstVectorView bias, const BatchTargets& targets,
                      const MixedView& diff);

  /// Starts copying the sums of each row to the host. Total() them once a later Fence is passed.
  void Fetch(PinnedVector<LossSums>& rows);

 private:
  Device& device_;
  Objective objective_;
  CuArray<LossSums> sums_;  // one for each row of a batch
  CuArray<int> best_;
};

}  // namespace doppio
