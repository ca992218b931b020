#include "criterion/objective.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace doppio {
namespace {

LossKind ParseKind(std::string_view word) {
  Require(word == "xent" || word == "mse",
          "expected xent, mse, ctc or multitask,<xent|mse>,<width>,<scale>,... but found {}",
          Quoted(word));
  return word == "xent" ? LossKind::kXent : LossKind::kMse;
}

std::vector<Task> ParseTasks(std::span<const std::string_view> words, int dim) {
  Require(!words.empty() && words.size() % 3 == 0, "each task needs a loss, a width and a scale");
  std::vector<Task> tasks;
  int64_t covered = 0;
  for (; !words.empty(); words = words.subspan(3)) {
    const Task task{ParseKind(words[0]), ParseNumber<int>(words[1]), ParseNumber<float>(words[2])};
    Require(task.width > 0 && task.scale >= 0 && std::isfinite(task.scale),
            "task {} needs a positive width, and a scale of 0 or more", tasks.size() + 1);
    tasks.push_back(task);
    covered += task.width;
  }
  Require(covered == dim, "the tasks cover {} outputs, but the model has {}", covered, dim);
  return tasks;
}

std::string DescribeTask(const Task& task, const LossSums& sums, std::string_view progress) {
  const double loss = AverageLoss(sums);
  if (task.kind == LossKind::kMse) {
    return fmt::format("AvgLoss: {:g} (Mse), [RMS {:g}, frames {:g}]{}", loss,
                       std::sqrt(loss / task.width), sums.frames, progress);
  }
  if (task.kind == LossKind::kCtc) return fmt::format("AvgLoss: {:g} (Ctc){}", loss, progress);
  const auto mean = [&](double sum) { return sums.frames == 0 ? 0 : sum / sums.frames; };
  return fmt::format(
      "AvgLoss: {:g} (Xent), [AvgXent: {:g}, AvgTargetEnt: {:g}]{}\n"
      "FRAME_ACCURACY >> {:g}% <<",
      loss, mean(sums.loss), mean(sums.target_entropy), progress, 100 * mean(sums.correct));
}

}  // namespace

Objective Objective::Parse(std::string_view text, int dim, float label_smoothing) {
  Objective objective;
  InContext("--objective-function", [&] {
    const std::vector<std::string_view> words = Split(text, ",:");
    objective.is_multitask_ = !words.empty() && words[0] == "multitask";
    if (objective.is_multitask_) {
      objective.tasks_ = ParseTasks(std::span(words).subspan(1), dim);
    } else {
      objective.tasks_.push_back({text == kCtcName ? LossKind::kCtc : ParseKind(text), dim});
    }
  });
  Require(label_smoothing >= 0 && label_smoothing < 1,
          "--label-smoothing must be in [0, 1) but is {}", label_smoothing);
  Require(label_smoothing == 0 ||
              std::ranges::count(objective.tasks_, LossKind::kXent, &Task::kind) > 0,
          "--label-smoothing is for cross-entropy, not {}", text);
  objective.label_smoothing_ = label_smoothing;
  return objective;
}

LossSums Objective::Combine(std::span<const LossSums> sums) const {
  if (!is_multitask_) return sums[0];
  LossSums combined{.frames = std::ranges::max(sums, {}, &LossSums::frames).frames};
  for (size_t t = 0; t < tasks_.size(); ++t) {
    combined.loss += tasks_[t].scale * AverageLoss(sums[t]) * combined.frames;
  }
  return combined;
}

std::string Objective::Describe(std::span<const LossSums> sums,
                                std::span<const double> progress) const {
  std::string stretches = "\nprogress: [";
  for (const double stretch : progress) stretches += fmt::format("{:g} ", stretch);
  stretches += "]";
  if (!is_multitask_) return DescribeTask(tasks_[0], sums[0], stretches);

  std::string text = fmt::format("MultiTaskLoss, with {} parallel loss functions.", tasks_.size());
  std::string scales;
  std::string losses;
  for (size_t t = 0; t < tasks_.size(); ++t) {
    text += fmt::format("\nLoss {}, {}", t + 1, DescribeTask(tasks_[t], sums[t], ""));
    scales += fmt::format(" {:g}", tasks_[t].scale);
    losses += fmt::format(" {:g}", AverageLoss(sums[t]));
  }
  return fmt::format("{}{}\nLoss (OVERALL), AvgLoss: {:g} (MultiTaskLoss), weights{}, values{}",
                     text, stretches, AverageLoss(Combine(sums)), scales, losses);
}

double AverageLoss(const LossSums& sums) {
  return sums.frames == 0 ? 0 : (sums.loss - sums.target_entropy) / sums.frames;
}

}  // namespace doppio
