// Sequence training on lattices (Veselý et al., 2013). An utterance's targets are its alignment and
// a lattice of the sentences that compete with it, in which the network's scores take the old ones'
// place.
#pragma once

#include "criterion/criterion.h"
#include "cumatrix/cu-matrix.h"
#include "cumatrix/ops/lattice-loss.h"

namespace doppio {

class LatticeLoss : public Criterion {
 public:
  bool takes_logits() const final { return setup_.has_logits; }
  Extent extent() const final { return Extent::kUtterance; }

  void CheckOutput(const OutputBlock& block) const final;
  Posterior WithLattice(std::string_view key, const Posterior& alignment,
                        const Lattice& lattice) const final;
  std::optional<int> CountFrames(const Posterior& targets) const final {
    return PackedLattice(targets.entries().data()).frames();
  }
  int CheckTargets(const Supervision& supervision) const final;
  PackedTargets Pack(Posterior targets, const OutputFrames& outputs) const final;
  bool Reserve(Device& device, const CriterionCapacity& capacity) final;
  void Evaluate(const Scoring& scoring) final;

 protected:
  LatticeLoss(const CriterionSetup& setup, bool is_mmi);

  CriterionSetup setup_;

 private:
  bool is_mmi_;
  CuVector log_priors_;
  CuMatrix scratch_;
  BasicCuMatrix<double> arc_scores_;  // these three have a row for each stream
  BasicCuMatrix<PathSums> alpha_;
  BasicCuMatrix<PathSums> beta_;
};

/// Maximum mutual information: raises the alignment's probability against that of all paths.
class Mmi final : public LatticeLoss {
 public:
  static constexpr std::string_view kName = "mmi";

  explicit Mmi(const CriterionSetup& setup) : LatticeLoss(setup, /*is_mmi=*/true) {}

  double GuessingLoss() const override { return std::log(setup_.dim); }
  std::string Describe(const LossSums& sums, std::string_view progress) const override;
};

/// Minimum phone error, or state-level minimum Bayes risk (sMBR): raises the expected share of
/// frames with the alignment's phone, or with its pdf.
class Mpe final : public LatticeLoss {
 public:
  static constexpr std::string_view kName = "mpe";

  explicit Mpe(const CriterionSetup& setup) : LatticeLoss(setup, /*is_mmi=*/false) {}

  double GuessingLoss() const override { return 1; }
  std::string Describe(const LossSums& sums, std::string_view progress) const override;
};

}  // namespace doppio
