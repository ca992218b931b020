// Ops that end a block of steps, after which the ranks join their models.
#pragma once

#include "cumatrix/ops/op.h"
#include "cumatrix/weights-view.h"

namespace doppio {

/// change = share * (weights - start). An empty `start` counts as zero.
struct BlockChange {
  WeightsView weights;
  ConstMatrixView start;
  float share = 1;
  MatrixView change;

  std::string_view name() const { return "BlockChange"; }
  void Check() const {
    RequireSameShape("weights", weights, "change", change);
    if (!start.empty()) RequireSameShape("weights", weights, "start", start);
  }
  OpCost Cost() const {
    return {.flops = 2 * change.size(), .bytes = 2 * change.bytes() + start.bytes()};
  }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const {
    change(r, c) = share * (weights(r, c) - (start.data() == nullptr ? 0 : start(r, c)));
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// velocity = momentum * velocity + change; weights = start = start + change + ahead * velocity.
struct BlockStep {
  ConstMatrixView change;
  float momentum;
  float ahead;
  MatrixView velocity;
  MatrixView start;
  WeightsView weights;

  std::string_view name() const { return "BlockStep"; }
  void Check() const {
    RequireSameShape("weights", weights, "change", change);
    RequireSameShape("weights", weights, "velocity", velocity);
    RequireSameShape("weights", weights, "start", start);
  }
  OpCost Cost() const { return {.flops = 5 * start.size(), .bytes = 6 * start.bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const {
    const float new_velocity = momentum * velocity(r, c) + change(r, c);
    const float new_start = start(r, c) + (change(r, c) + ahead * new_velocity);
    velocity(r, c) = new_velocity;
    start(r, c) = new_start;
    weights.Store(r, c, new_start);
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
