#include "criterion/cross-entropy.h"

namespace doppio {

void CrossEntropy::CheckOutput(const OutputBlock& block) const {
  Require(takes_logits() || block.kind != OutputBlock::Kind::kOther,
          "cross-entropy needs probabilities, but the model ends in {}. Add a <Softmax>, or use "
          "--objective-function=mse",
          block.maker);
}

int CrossEntropy::CheckTargets(const Supervision& supervision) const {
  CheckFrameTargets(supervision, /*least=*/0);
  return 1;
}

bool CrossEntropy::Reserve(Device& device, const CriterionCapacity& capacity) {
  if (is_fused() || capacity.rows <= static_cast<int>(best_.size())) return false;
  best_ = CuArray<int>(device, capacity.rows);
  posteriors_ = {};
  if (takes_logits()) posteriors_ = CuMatrix(device, capacity.rows, setup_.dim);
  return true;
}

void CrossEntropy::Evaluate(const Scoring& scoring) {
  Device& device = scoring.device;
  BatchTargets targets = scoring.targets;
  targets.smoothing = setup_.label_smoothing;
  const MixedView diff = scoring.is_training ? scoring.diff : MixedView();
  if (is_fused()) {
    targets.diff_scale = scoring.scale;
    // With a bias, the derivative is for an affine layer, which reads its rounded copy alone.
    return device.Run(SoftmaxXent{.x = scoring.input,
                                  .bias = scoring.bias,
                                  .targets = targets,
                                  .diff = diff,
                                  .sums = scoring.sums,
                                  .needs_floats = scoring.bias.empty()});
  }
  const int rows = scoring.input.rows();
  ConstMatrixView y = scoring.input;
  if (takes_logits()) {
    const MatrixView posteriors = posteriors_.view().RowRange(0, rows);
    device.Run(Softmax{.x = scoring.input, .y = posteriors});
    y = posteriors;
  }
  const std::span<int> best = best_.view().first(rows);
  device.Run(FindRowMaxId{.x = y, .ids = best});
  device.Run(DiffXent{y, best, targets, diff, scoring.sums, setup_.first_id});
}

std::string CrossEntropy::Describe(const LossSums& sums, std::string_view progress) const {
  const auto mean = [&](double sum) { return sums.frames == 0 ? 0 : sum / sums.frames; };
  return fmt::format(
      "AvgLoss: {:g} (Xent), [AvgXent: {:g}, AvgTargetEnt: {:g}]{}\n"
      "FRAME_ACCURACY >> {:g}% <<",
      AverageLoss(sums), mean(sums.loss), mean(sums.target_entropy), progress,
      100 * mean(sums.correct));
}

}  // namespace doppio
