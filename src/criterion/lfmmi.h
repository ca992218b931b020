#pragma once

#include "criterion/cross-entropy.h"
#include "criterion/denominator.h"
#include "fst/numerator.h"

namespace doppio {

/// Lattice-free maximum mutual information (Povey et al., 2016). The loss is minus the log
/// probability of an utterance's phones among all sequences of the denominator graph. Outputs are
/// log likelihoods.
class LfMmi : public Criterion {
 public:
  static constexpr std::string_view kName = "lfmmi";

  explicit LfMmi(const CriterionSetup& setup);

  bool is_fused() const override { return setup_.fuse; }
  Extent extent() const override { return Extent::kChunk; }
  bool makes_frame_targets() const override { return true; }

  void CheckOutput(const OutputBlock& block) const override;
  std::optional<int> CountFrames(const Posterior& targets) const override;
  int CheckTargets(const Supervision& supervision) const override;
  PackedTargets Pack(Posterior targets, const OutputFrames& outputs) const override;

  bool Reserve(Device& device, const CriterionCapacity& capacity) override;
  void Evaluate(const Scoring& scoring) override;
  BatchTargets FrameTargets(int rows) const override {
    return {frames_.view().first(rows), entries_};
  }

  double GuessingLoss() const override {
    return std::max(denominator_.entropy(), 0.0) + std::log1p(setup_.lfmmi.leak);
  }
  double LeastLossScale() const override { return GuessingLoss() / 10; }
  double HopelessLoss() const override { return HopelessLogLoss(setup_.dim); }
  std::string Describe(const LossSums& sums, std::string_view progress) const override {
    return fmt::format("AvgLoss: {:g} (LfMmi){}", AverageLoss(sums), progress);
  }

 private:
  Numerator Parse(const Posterior& targets) const;

  CriterionSetup setup_;
  Denominator denominator_;
  DenominatorScratch<CuMatrix> scratch_;
  CuMatrix boosted_;     // the outputs as the denominator sees them, under --boost
  CuMatrix log_totals_;  // a row for the numerators and one for the denominators
  CuMatrix alpha_;
  CuMatrix beta_;
  CuArray<FrameTarget> frames_;  // the numerator's posteriors
  CuArray<PosteriorEntry> entries_;
};

/// The same with numerators from transcripts (Hadian et al., 2018), which have no times.
class FlatStartLfMmi final : public LfMmi {
 public:
  static constexpr std::string_view kName = "lfmmi-flat-start";

  explicit FlatStartLfMmi(const CriterionSetup& setup) : LfMmi(setup) {
    Require(setup.lfmmi.tolerance == LfMmiOptions().tolerance,
            "a flat start has no --alignment-tolerance");
  }
  Extent extent() const override { return Extent::kUtterance; }
};

}  // namespace doppio
