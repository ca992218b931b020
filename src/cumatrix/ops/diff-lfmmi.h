#pragma once

#include <span>

#include "cumatrix/ops/denominator.h"
#include "cumatrix/ops/losses.h"

namespace doppio {

/// The loss is the denominator's log probability less the numerator's, and diff = weight * the
/// difference of their posteriors. An output beyond the limit gets that derivative too, and a
/// penalty that pulls it back.
struct DiffLfMmi {
  static constexpr float kPenalty = 0.01F;  // times the squared excess

  DenominatorPaths denominator;           // which has run; its scratch is used up
  BatchTargets numerator;                 // its posteriors
  std::span<const float> log_numerators;  // of each stream
  float diff_scale;
  MixedView diff;  // may be y; one that has no floats gets its rounded copy alone
  std::span<LossSums> sums;

  std::string_view name() const { return "DiffLfMmi"; }
  void Check() const { CheckLoss(denominator.y.products, numerator, diff, sums); }
  OpCost Cost() const {
    const ConstMatrixView y = denominator.y.products;
    return {.flops = 6 * y.size(),
            .bytes = y.bytes() + denominator.result_bytes() +
                     (diff.has_floats() ? diff.stored_bytes() : diff.rounded().bytes())};
  }

  DOPPIO_HOST_DEVICE static float Excess(float output) {
    return output - Within(output, kLargestLfMmiOutput);
  }
  /// `gap` is the denominator's posterior less the numerator's.
  DOPPIO_HOST_DEVICE float Derivative(float weight, float gap, float excess) const {
    return diff_scale * weight * (gap + 2 * kPenalty * excess);
  }
  /// A stream's whole loss counts in its first row.
  DOPPIO_HOST_DEVICE void AddLoss(int r, float squared_excess) const {
    float loss = kPenalty * squared_excess;
    if (r < std::ssize(log_numerators)) loss += denominator.log_totals[r] - log_numerators[r];
    sums[r].loss += numerator.frames[r].weight * loss;
    sums[r].frames += numerator.frames[r].weight;
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
