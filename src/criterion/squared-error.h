#pragma once

#include <cmath>

#include "base/log.h"
#include "criterion/criterion.h"

namespace doppio {

/// Half the squared distance between the output and its target.
class SquaredError final : public Criterion {
 public:
  static constexpr std::string_view kName = "mse";

  explicit SquaredError(const CriterionSetup& setup) : setup_(setup) {}

  void CheckOutput(const OutputBlock& block) const override {
    if (block.kind != OutputBlock::Kind::kSoftmax) return;
    Warn("A {} gets its true gradient only under cross-entropy; use a <HiddenSoftmax>",
         block.maker);
  }

  void Evaluate(const Scoring& scoring) override {
    scoring.device.Run(
        DiffMse{scoring.input, scoring.targets, scoring.diff, scoring.sums, setup_.first_id});
  }

  /// Of zeros, for targets of unit variance.
  double GuessingLoss() const override { return 0.5 * setup_.dim; }

  std::string Describe(const LossSums& sums, std::string_view progress) const override {
    const double loss = AverageLoss(sums);
    return fmt::format("AvgLoss: {:g} (Mse), [RMS {:g}, frames {:g}]{}", loss,
                       std::sqrt(loss / setup_.dim), sums.frames, progress);
  }

 private:
  CriterionSetup setup_;
};

}  // namespace doppio
