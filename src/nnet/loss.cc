#include "nnet/loss.h"

#include <cmath>

#include "base/text.h"

namespace doppio {

Objective ParseObjective(std::string_view name) {
  Require(name == "xent" || name == "mse",
          "--objective-function: expected xent or mse but found {}", Quoted(name));
  return name == "xent" ? Objective::kXent : Objective::kMse;
}

double AverageLoss(const LossSums& sums) {
  return sums.frames == 0 ? 0 : (sums.loss - sums.target_entropy) / sums.frames;
}

std::string DescribeLoss(Objective objective, int dim, const LossSums& sums,
                         std::span<const double> progress) {
  const double loss = AverageLoss(sums);
  std::string stretches;
  for (const double stretch : progress) stretches += fmt::format("{:g} ", stretch);
  if (objective == Objective::kMse) {
    return fmt::format("AvgLoss: {:g} (Mse), [RMS {:g}, frames {:g}]\nprogress: [{}]", loss,
                       std::sqrt(loss / dim), sums.frames, stretches);
  }
  return fmt::format(
      "AvgLoss: {:g} (Xent), [AvgXent: {:g}, AvgTargetEnt: {:g}]\nprogress: [{}]\n"
      "FRAME_ACCURACY >> {:g}% <<",
      loss, sums.loss / sums.frames, sums.target_entropy / sums.frames, stretches,
      100 * sums.correct / sums.frames);
}

Loss::Loss(Device& device, Objective objective) : device_(device), objective_(objective) {}

void Loss::Reserve(int rows) {
  if (static_cast<size_t>(rows) <= sums_.size()) return;
  CuArray<LossSums> larger(device_, rows);
  device_.Run(CopyD2D{.from = sums_, .to = larger.view().first(sums_.size())});
  sums_ = std::move(larger);
  best_ = CuArray<int>(device_, rows);
}

void Loss::Reset() { device_.Run(SetZero{sums_}); }

void Loss::Evaluate(ConstMatrixView output, const BatchTargets& targets, const MixedView& diff) {
  const std::span<LossSums> sums = sums_.view().first(output.rows());
  if (objective_ == Objective::kMse) {
    return device_.Run(DiffMse{.y = output, .targets = targets, .diff = diff, .sums = sums});
  }
  const std::span<int> best = best_.view().first(output.rows());
  device_.Run(FindRowMaxId{.x = output, .ids = best});
  device_.Run(DiffXent{.y = output, .best = best, .targets = targets, .diff = diff, .sums = sums});
}

void Loss::EvaluateLogits(ConstMatrixView logits, ConstVectorView bias, const BatchTargets& targets,
                          const MixedView& diff) {
  device_.Run(SoftmaxXent{.x = logits,
                          .bias = bias,
                          .targets = targets,
                          .diff = diff,
                          .sums = sums_.view().first(logits.rows())});
}

void Loss::Fetch(PinnedVector<LossSums>& rows) {
  rows.Resize(sums_.size());
  device_.Run(CopyD2H{.from = sums_, .to = rows});
}

LossSums Total(const PinnedVector<LossSums>& rows) {
  LossSums total{};
  for (const LossSums& row : rows.view()) {
    total.loss += row.loss;
    total.target_entropy += row.target_entropy;
    total.correct += row.correct;
    total.frames += row.frames;
  }
  return total;
}

}  // namespace doppio
