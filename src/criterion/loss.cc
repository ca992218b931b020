#include "criterion/loss.h"

#include <algorithm>
#include <utility>

namespace doppio {

Loss::Loss(Device& device, Objective objective)
    : device_(device), objective_(std::move(objective)) {}

bool Loss::Reserve(const CriterionCapacity& capacity) {
  bool has_moved = false;
  for (const Task& task : objective_.tasks())
    has_moved |= task.criterion->Reserve(device_, capacity);
  const int rows = capacity.rows;
  if (rows <= capacity_) return has_moved;
  CuArray<LossSums> larger(device_, objective_.tasks().size() * rows);
  for (int t = 0; t < std::ssize(objective_.tasks()); ++t) {
    device_.Run(
        CopyD2D{.from = SumsFor(capacity_, t), .to = larger.view().subspan(t * rows, capacity_)});
  }
  sums_ = std::move(larger);
  capacity_ = rows;
  if (objective_.is_multitask()) selected_ = CuArray<FrameTarget>(device_, rows);
  return true;
}

void Loss::Reset() { device_.Run(SetZero{sums_}); }

std::span<LossSums> Loss::SumsFor(int rows, int task) {
  return sums_.view().subspan(task * capacity_, rows);
}

void Loss::Evaluate(int task, Scoring scoring) {
  const auto& [criterion, output, first_col, width, first_id, scale] = objective_.tasks()[task];
  const int rows = scoring.input.rows();
  if (objective_.is_multitask()) {
    const std::span<FrameTarget> selected = selected_.view().first(rows);
    device_.Run(SelectTargets{scoring.targets, first_id, first_id + width, selected});
    scoring.targets.frames = selected;
  }
  scoring.sums = SumsFor(rows, task);
  scoring.scale = scale;
  criterion->Evaluate(scoring);
  if (scale != 1 && scoring.is_training && !criterion->is_fused())
    device_.Run(AddMat{.alpha = scale, .x = scoring.diff, .beta = 0, .y = scoring.diff});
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
