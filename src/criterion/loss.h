// The objective's running sums on the device.
#pragma once

#include <span>
#include <vector>

#include "cumatrix/cu-matrix.h"
#include "cumatrix/ops/ctc.h"
#include "cumatrix/pinned-vector.h"
#include "criterion/objective.h"

namespace doppio {

class Loss {
 public:
  Loss(Device& device, Objective objective);

  const Objective& objective() const { return objective_; }

  /// Makes room for batches of `rows` frames, and keeps the sums.
  void Reserve(int rows);
  /// After that, for CTC: makes room for so many labels in each stream. Returns whether recorded
  /// steps are now invalid.
  bool ReserveLabels(int streams, int labels);
  void Reset();

  /// Adds a batch to the sums and writes its derivative. Plain cross-entropy takes an empty `diff`.
  void Evaluate(ConstMatrixView output, const BatchTargets& targets, const Sequences& sequences,
                const MixedView& diff);
  /// The same for the cross-entropy of softmax(logits + bias). With a bias, `diff` is for an affine
  /// layer, which reads its rounded copy alone if it has one.
  void EvaluateLogits(ConstMatrixView logits, ConstVectorView bias, const BatchTargets& targets,
                      const MixedView& diff);
  /// On the device, for an op that scores a batch.
  std::span<LossSums> SumsFor(int rows, int task = 0);

  /// Starts copying the sums of each row to the host. Once a later Fence is passed, Totals() gives
  /// those of each task.
  void Fetch(PinnedVector<LossSums>& rows);
  std::vector<LossSums> Totals(const PinnedVector<LossSums>& rows) const;

 private:
  BatchTargets Smoothed(BatchTargets targets) const;
  void EvaluateCtc(ConstMatrixView output, const BatchTargets& targets, const Sequences& sequences,
                   const MixedView& diff);
  void EvaluateTask(int task, int first_id, ConstMatrixView output, const BatchTargets& targets,
                    const MixedView& diff);

  Device& device_;
  Objective objective_;
  int capacity_ = 0;
  CuArray<LossSums> sums_;  // for each task, one for each row of a batch
  CuArray<int> best_;
  CuArray<FrameTarget> selected_;  // for one task of several
  CuMatrix from_start_;            // these three are CTC's
  CuMatrix from_end_;
  BasicCuMatrix<LabelLink> links_;
};

}  // namespace doppio
