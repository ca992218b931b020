// What a network is trained for, and how the logs report it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cumatrix/ops/losses.h"

namespace doppio {

enum class LossKind { kXent, kMse, kCtc };
inline constexpr std::string_view kCtcName = "ctc";

/// A loss on some columns of the output.
struct Task {
  LossKind kind;
  int width;
  float scale = 1;
};

/// One loss on all of the output, or tasks that cover it in order.
class Objective {
 public:
  Objective(LossKind kind, int dim) : tasks_{{kind, dim}} {}
  /// From the value of --objective-function, for an output of `dim` columns.
  static Objective Parse(std::string_view text, int dim, float label_smoothing = 0);

  std::span<const Task> tasks() const { return tasks_; }
  float label_smoothing() const { return label_smoothing_; }
  bool is_multitask() const { return is_multitask_; }
  bool Is(LossKind kind) const { return !is_multitask_ && tasks_[0].kind == kind; }

  /// From each task's sums, ones whose AverageLoss() is the scaled sum of theirs.
  LossSums Combine(std::span<const LossSums> sums) const;

  /// The lines that Kaldi's scripts parse. `progress` is the loss of each stretch of frames.
  std::string Describe(std::span<const LossSums> sums, std::span<const double> progress) const;

 private:
  Objective() = default;

  std::vector<Task> tasks_;
  bool is_multitask_ = false;
  float label_smoothing_ = 0;
};

/// The mean for a frame. Cross-entropy comes less the targets' own entropy, so its best is 0.
double AverageLoss(const LossSums& sums);

}  // namespace doppio
