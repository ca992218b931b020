#pragma once

#include <cmath>

#include "criterion/criterion.h"
#include "cumatrix/cu-matrix.h"

namespace doppio {

/// The floor under probabilities keeps their logarithms above -46, so a loss that is made of them
/// never becomes infinite. This one is far above that of guessing among `classes`.
inline double HopelessLogLoss(int classes) { return 10 + 2 * std::log(classes); }

/// Frame by frame. Without logits it scores the output as probabilities, and as in Kaldi, the
/// derivative that it writes is still the one at a softmax's input.
class CrossEntropy final : public Criterion {
 public:
  static constexpr std::string_view kName = "xent";

  explicit CrossEntropy(const CriterionSetup& setup) : setup_(setup) {}

  bool takes_logits() const override { return setup_.has_logits; }
  bool is_fused() const override {
    return setup_.has_logits && setup_.fuse && setup_.first_id == 0;
  }
  bool smooths_labels() const override { return true; }

  void CheckOutput(const OutputBlock& block) const override;
  int CheckTargets(const Supervision& supervision) const override;
  bool Reserve(Device& device, const CriterionCapacity& capacity) override;
  void Evaluate(const Scoring& scoring) override;

  double GuessingLoss() const override { return std::log(setup_.dim); }
  double HopelessLoss() const override { return HopelessLogLoss(setup_.dim); }
  std::string Describe(const LossSums& sums, std::string_view progress) const override;

 private:
  CriterionSetup setup_;
  CuMatrix posteriors_;  // neither is needed if it is_fused()
  CuArray<int> best_;
};

}  // namespace doppio
