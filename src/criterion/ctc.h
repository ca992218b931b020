#pragma once

#include "criterion/cross-entropy.h"
#include "cumatrix/ops/ctc.h"

namespace doppio {

/// Connectionist temporal classification (Graves et al., 2006). The targets are each utterance's
/// labels, and the loss sums over all their alignments by the forward-backward algorithm.
class Ctc final : public Criterion {
 public:
  static constexpr std::string_view kName = "ctc";

  explicit Ctc(const CriterionSetup& setup) : setup_(setup) {}

  bool takes_logits() const override { return setup_.has_logits; }
  Extent extent() const override { return Extent::kUtterance; }

  void CheckOutput(const OutputBlock& block) const override;
  std::optional<int> CountFrames(const Posterior& /*targets*/) const override { return {}; }
  int CheckTargets(const Supervision& supervision) const override;
  PackedTargets Pack(Posterior targets, const OutputFrames& outputs) const override {
    return WholeForEachOutput(std::move(targets), outputs);
  }
  bool Reserve(Device& device, const CriterionCapacity& capacity) override;
  void Evaluate(const Scoring& scoring) override;

  double GuessingLoss() const override { return std::log(setup_.dim); }
  double HopelessLoss() const override { return HopelessLogLoss(setup_.dim); }
  std::string Describe(const LossSums& sums, std::string_view progress) const override {
    return fmt::format("AvgLoss: {:g} (Ctc){}", AverageLoss(sums), progress);
  }

 private:
  CriterionSetup setup_;
  CuMatrix posteriors_;
  CuMatrix alpha_;  // rows x states
  CuMatrix beta_;
  BasicCuMatrix<LabelLink> links_;  // streams x labels
};

}  // namespace doppio
