#include "criterion/lattice-loss.h"

#include <algorithm>

#include "base/log.h"
#include "criterion/lattice-packing.h"

namespace doppio {
namespace {

int CountMissingFrames(const PackedLattice& lattice) {
  int missing = 0;
  for (int t = 0; t < lattice.frames(); ++t) {
    auto [visit, end] = lattice.RangeOf(PackedLattice::kFrames, t);
    while (visit < end && lattice.PdfOf(visit) != lattice.AlignedPdfOf(t)) ++visit;
    missing += visit == end ? 1 : 0;
  }
  return missing;
}

}  // namespace

LatticeLoss::LatticeLoss(const CriterionSetup& setup, bool is_mmi)
    : setup_(setup), is_mmi_(is_mmi) {
  Require(setup.lattice.transitions != nullptr,
          "{0} needs lattices, and so the program nnet-train-{0}-sequential",
          is_mmi ? Mmi::kName : Mpe::kName);
  const size_t priors = setup.lattice.log_priors.size();
  Require(priors == 0 || priors == static_cast<size_t>(setup.dim),
          "--class-frame-counts has {} counts but the model has {} outputs", priors, setup.dim);
}

void LatticeLoss::CheckOutput(const OutputBlock& block) const {
  Require(takes_logits() || block.kind == OutputBlock::Kind::kOther,
          "a lattice needs logarithms, so the model must end in one <Softmax> or a linear layer, "
          "and not in {}",
          block.maker);
}

Posterior LatticeLoss::WithLattice(std::string_view key, const Posterior& alignment,
                                   const Lattice& lattice) const {
  Require(std::ssize(alignment.entries()) == alignment.frames(), "its targets are no alignment");
  Posterior targets = PackLattice(lattice, alignment.entries(), setup_.dim, setup_.lattice);
  if (const int missing = CountMissingFrames(PackedLattice(targets.entries().data()));
      2 * missing > alignment.frames()) {
    Warn("The lattice of {} lacks the aligned pdf in {} of {} frames; are the two from one system?",
         key, missing, alignment.frames());
  }
  return targets;
}

// A lattice can't be cut or subsampled, so it needs an output for each of its frames.
int LatticeLoss::CheckTargets(const Supervision& supervision) const {
  return CountFrames(supervision.targets).value_or(0);
}

PackedTargets LatticeLoss::Pack(Posterior targets, const OutputFrames& outputs) const {
  return WholeForEachOutput(std::move(targets), outputs);
}

// A lattice's entries are more than its arcs, and than its states.
bool LatticeLoss::Reserve(Device& device, const CriterionCapacity& capacity) {
  if (capacity.rows <= scratch_.rows() && capacity.streams <= alpha_.rows() &&
      capacity.labels <= alpha_.cols())
    return false;
  if (!setup_.lattice.log_priors.empty()) log_priors_ = CuVector(device, setup_.lattice.log_priors);
  const int streams = std::max(capacity.streams, alpha_.rows());
  const int entries = std::max(capacity.labels + capacity.labels / 2, alpha_.cols());
  scratch_ = CuMatrix(device, capacity.rows, setup_.dim);
  arc_scores_ = BasicCuMatrix<double>(device, streams, entries);
  alpha_ = BasicCuMatrix<PathSums>(device, streams, entries);
  beta_ = BasicCuMatrix<PathSums>(device, streams, entries);
  return true;
}

void LatticeLoss::Evaluate(const Scoring& scoring) {
  const int streams = scoring.sequences.streams();
  const LatticeBatch batch{.y = scoring.input,
                           .log_priors = log_priors_,
                           .acoustic_scale = setup_.lattice.acoustic_scale,
                           .targets = scoring.targets,
                           .sequences = scoring.sequences,
                           .arc_scores = arc_scores_.view().RowRange(0, streams),
                           .alpha = alpha_.view().RowRange(0, streams),
                           .beta = beta_.view().RowRange(0, streams)};
  scoring.device.Run(LatticePaths{batch});
  scoring.device.Run(DiffLattice{batch, is_mmi_, setup_.lattice.drops_frames,
                                 scratch_.view().RowRange(0, scoring.input.rows()), scoring.diff,
                                 scoring.sums});
}

// Kaldi's scripts look for the second lines.
std::string Mmi::Describe(const LossSums& sums, std::string_view /*progress*/) const {
  return fmt::format(
      "AvgLoss: {:g} (Mmi)\nOverall MMI-objective/frame is {:g} over {} frames, (average "
      "den-posterior on ali {:g})",
      AverageLoss(sums), -AverageLoss(sums), sums.frames,
      sums.correct / std::max(sums.frames, 1.0));
}

std::string Mpe::Describe(const LossSums& sums, std::string_view /*progress*/) const {
  return fmt::format("AvgLoss: {:g} (Mpe)\nOverall average frame-accuracy is {:g} over {} frames.",
                     AverageLoss(sums), 1 - AverageLoss(sums), sums.frames);
}

}  // namespace doppio
