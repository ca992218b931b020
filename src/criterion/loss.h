// The objective's running sums on the device.
#pragma once

#include <span>
#include <vector>

#include "criterion/objective.h"
#include "cumatrix/cu-matrix.h"
#include "cumatrix/pinned-vector.h"

namespace doppio {

class Loss {
 public:
  Loss(Device& device, Objective objective);

  const Objective& objective() const { return objective_; }

  /// Makes room, and keeps the sums. Returns whether recorded steps are now invalid.
  bool Reserve(const CriterionCapacity& capacity);
  void Reset();

  /// Adds a batch to one task's sums, and writes its derivative. `scoring` has that task's columns
  /// and all the targets; its sums and its scale are filled in here.
  void Evaluate(int task, Scoring scoring);
  /// On the device, for an op that scores a batch.
  std::span<LossSums> SumsFor(int rows, int task = 0);

  /// Starts copying the sums of each row to the host. Once a later Fence is passed, Totals() gives
  /// those of each task.
  void Fetch(PinnedVector<LossSums>& rows);
  std::vector<LossSums> Totals(const PinnedVector<LossSums>& rows) const;

 private:
  Device& device_;
  Objective objective_;
  int capacity_ = 0;
  CuArray<LossSums> sums_;         // for each task, one for each row of a batch
  CuArray<FrameTarget> selected_;  // for one task of several
};

}  // namespace doppio
