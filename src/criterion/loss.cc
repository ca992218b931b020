#include "criterion/loss.h"

#include <algorithm>
#include <utility>

namespace doppio {

Loss::Loss(Device& device, Objective objective)
    : device_(device), objective_(std::move(objective)) {}

void Loss::Reserve(int rows) {
  if (rows <= capacity_) return;
  CuArray<LossSums> larger(device_, objective_.tasks().size() * rows);
  for (int t = 0; t < std::ssize(objective_.tasks()); ++t) {
    device_.Run(
        CopyD2D{.from = SumsFor(capacity_, t), .to = larger.view().subspan(t * rows, capacity_)});
  }
  sums_ = std::move(larger);
  capacity_ = rows;
  best_ = CuArray<int>(device_, rows);
  if (objective_.is_multitask()) selected_ = CuArray<FrameTarget>(device_, rows);
}

bool Loss::ReserveLabels(int streams, int labels) {
  if (!objective_.Is(LossKind::kCtc) ||
      (capacity_ <= from_start_.rows() && streams <= links_.rows() && labels <= links_.cols())) {
    return false;
  }
  // One short of a multiple of 16, so that the states fill whole warps.
  labels = std::max(RoundUp(labels + 1, 16) - 1, links_.cols());
  links_ = BasicCuMatrix<LabelLink>(device_, std::max(streams, links_.rows()), labels);
  for (CuMatrix* sums : {&from_start_, &from_end_}) {
    *sums = {};
    *sums = CuMatrix(device_, capacity_, 2 * labels + 1);
  }
  return true;
}

BatchTargets Loss::Smoothed(BatchTargets targets) const {
  targets.smoothing = objective_.label_smoothing();
  return targets;
}

void Loss::Reset() { device_.Run(SetZero{sums_}); }

std::span<LossSums> Loss::SumsFor(int rows, int task) {
  return sums_.view().subspan(task * capacity_, rows);
}

void Loss::Evaluate(ConstMatrixView output, const BatchTargets& targets, const Sequences& sequences,
                    const MixedView& diff) {
  if (objective_.Is(LossKind::kCtc)) return EvaluateCtc(output, targets, sequences, diff);
  if (!objective_.is_multitask()) return EvaluateTask(0, 0, output, targets, diff);
  const std::span<FrameTarget> selected = selected_.view().first(output.rows());
  int first = 0;
  for (int t = 0; t < std::ssize(objective_.tasks()); ++t) {
    const Task& task = objective_.tasks()[t];
    const MixedView part = diff.ColRange(first, task.width);
    device_.Run(SelectTargets{targets, first, first + task.width, selected});
    EvaluateTask(t, first, output.ColRange(first, task.width), {selected, targets.entries}, part);
    if (task.scale != 1) device_.Run(AddMat{.alpha = task.scale, .x = part, .beta = 0, .y = part});
    first += task.width;
  }
}

void Loss::EvaluateTask(int task, int first_id, ConstMatrixView output, const BatchTargets& targets,
                        const MixedView& diff) {
  const std::span<LossSums> sums = SumsFor(output.rows(), task);
  if (objective_.tasks()[task].kind == LossKind::kMse) {
    return device_.Run(DiffMse{output, targets, diff, sums, first_id});
  }
  const std::span<int> best = best_.view().first(output.rows());
  device_.Run(FindRowMaxId{.x = output, .ids = best});
  device_.Run(DiffXent{output, best, Smoothed(targets), diff, sums, first_id});
}

void Loss::EvaluateCtc(ConstMatrixView output, const BatchTargets& targets,
                       const Sequences& sequences, const MixedView& diff) {
  const CtcBatch batch{.y = output,
                       .targets = targets,
                       .sequences = sequences,
                       .from_start = from_start_.view().RowRange(0, output.rows()),
                       .from_end = from_end_.view().RowRange(0, output.rows()),
                       .links = links_.view().RowRange(0, sequences.streams())};
  device_.Run(CtcPaths{batch});
  device_.Run(DiffCtc{batch, diff, SumsFor(output.rows())});
}

void Loss::EvaluateLogits(ConstMatrixView logits, ConstVectorView bias, const BatchTargets& targets,
                          const MixedView& diff) {
  device_.Run(SoftmaxXent{.x = logits,
                          .bias = bias,
                          .targets = Smoothed(targets),
                          .diff = diff,
                          .sums = SumsFor(logits.rows()),
                          .needs_floats = bias.empty()});
}

void Loss::Fetch(PinnedVector<LossSums>& rows) {
  rows.Resize(sums_.size());
  device_.Run(CopyD2H{.from = sums_, .to = rows});
}

std::vector<LossSums> Loss::Totals(const PinnedVector<LossSums>& rows) const {
  std::vector<LossSums> totals(objective_.tasks().size());
  for (size_t i = 0; i < rows.size(); ++i)
    totals[i * totals.size() / rows.size()] += rows.view()[i];
  return totals;
}

}  // namespace doppio
