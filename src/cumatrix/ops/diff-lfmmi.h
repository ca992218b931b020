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

  /// `posteriors` are the denominator's for this row, unless its weight is 0.
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r, float* posteriors) const {
    const LfMmiOutputs& y = denominator.y;
    const float weight = numerator.frames[r].weight;
    const auto store = [&](const auto& value) {
      if (diff.has_floats())
        return team.ForEach(diff.cols(), [&](int c) { diff.Store(r, c, value(c)); });
      team.ForEach(diff.cols(), [&](int c) { diff.rounded()(r, c).bits = ToBf16(value(c)).bits; });
    };
    if (weight == 0) return store([](int /*c*/) { return 0.0F; });
    const std::span<const PosteriorEntry> entries = numerator.Entries(r);
    team.ForEach(static_cast<int>(entries.size()),
                 [&](int i) { posteriors[entries[i].id] -= entries[i].weight; });
    const auto excess = [&](int c) { return y(r, c) - Within(y(r, c), kLargestLfMmiOutput); };
    float loss = kPenalty * team.Sum(y.cols(), [&](int c) { return excess(c) * excess(c); });
    store([&](int c) { return diff_scale * weight * (posteriors[c] + 2 * kPenalty * excess(c)); });
    if (r < std::ssize(log_numerators)) loss += denominator.log_totals[r] - log_numerators[r];
    team.Once([&] {
      sums[r].loss += weight * loss;
      sums[r].frames += weight;
    });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
