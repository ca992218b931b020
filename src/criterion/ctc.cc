#include "criterion/ctc.h"

#include <algorithm>
#include <utility>

namespace doppio {

void Ctc::CheckOutput(const OutputBlock& block) const {
  Require(
      takes_logits() || (block.kind == OutputBlock::Kind::kSoftmax && block.width == setup_.dim),
      "CTC needs a model that ends in one <Softmax>, and not in {}", block.maker);
}

// Each label needs a frame, and so does a blank between two that are equal.
int Ctc::CheckTargets(const Supervision& supervision) const {
  Require(!supervision.is_from_posteriors,
          "CTC takes a list of labels for each utterance, and no posteriors");
  int frames = 0;
  int last = kBlank;
  for (const auto& [id, weight] : supervision.targets.entries()) {
    Require(id > kBlank && id < supervision.classes,
            "there is the label {}, but CTC's go from 1 to {} for this model, and 0 is the blank{}",
            id, supervision.classes - 1, id == kBlank ? ". Is this an alignment?" : "");
    frames += std::exchange(last, id) == id ? 2 : 1;
  }
  return frames;
}

bool Ctc::Reserve(Device& device, const CriterionCapacity& capacity) {
  if (capacity.rows <= alpha_.rows() && capacity.streams <= links_.rows() &&
      capacity.labels <= links_.cols())
    return false;
  // One short of a multiple of 16, so that the states fill whole warps.
  const int labels = std::max(RoundUp(capacity.labels + 1, 16) - 1, links_.cols());
  links_ = BasicCuMatrix<LabelLink>(device, std::max(capacity.streams, links_.rows()), labels);
  for (CuMatrix* matrix : {&posteriors_, &alpha_, &beta_}) *matrix = {};
  if (takes_logits()) posteriors_ = CuMatrix(device, capacity.rows, setup_.dim);
  for (CuMatrix* sums : {&alpha_, &beta_}) *sums = CuMatrix(device, capacity.rows, 2 * labels + 1);
  return true;
}

void Ctc::Evaluate(const Scoring& scoring) {
  const int rows = scoring.input.rows();
  ConstMatrixView y = scoring.input;
  if (takes_logits()) {
    const MatrixView posteriors = posteriors_.view().RowRange(0, rows);
    scoring.device.Run(Softmax{.x = scoring.input, .y = posteriors});
    y = posteriors;
  }
  const CtcBatch batch{.y = y,
                       .targets = scoring.targets,
                       .sequences = scoring.sequences,
                       .from_start = alpha_.view().RowRange(0, rows),
                       .from_end = beta_.view().RowRange(0, rows),
                       .links = links_.view().RowRange(0, scoring.sequences.streams())};
  scoring.device.Run(CtcPaths{batch});
  scoring.device.Run(DiffCtc{batch, scoring.diff, scoring.sums});
}

}  // namespace doppio
