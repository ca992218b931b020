// The weighted criteria of a job, each bound to an output, and how the logs report them.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "criterion/criterion.h"

namespace doppio {

/// What an objective must know of a model's output.
struct OutputFacts {
  std::string name;
  int dim;
  bool has_logits = false;  // it ends in a <Softmax> or a <LogSoftmax>
};

/// A criterion on some columns of one output.
struct Task {
  std::unique_ptr<Criterion> criterion;
  int output;
  int first_col;
  int width;
  int first_id;  // in the targets
  float scale;
};

class Objective {
 public:
  /// From the value of --objective-function:
  ///   xent                             one criterion for every output, all with the same targets;
  ///   output=xent,other=0.1*xent       the same for the named outputs, each with a scale;
  ///   multitask,xent,20,1,mse,40,0.1   tasks side by side, across the outputs and the targets'
  ///   ids.
  static Objective Parse(std::string_view text, std::span<const OutputFacts> outputs,
                         float label_smoothing = 0, bool fuse = true,
                         const LfMmiOptions& lfmmi = {}, const LatticeLossOptions& lattice = {});

  std::span<const Task> tasks() const { return tasks_; }
  /// Whether each task has its own range of the targets' ids.
  bool is_multitask() const { return is_multitask_; }
  /// The criterion that says what the table of targets holds, and how it is batched.
  const Criterion& main_criterion() const { return *tasks_.front().criterion; }
  bool has_frame_targets() const { return main_criterion().extent() == Criterion::Extent::kFrame; }
  /// Whether the task's targets are the main criterion's FrameTargets(), and not the table's.
  bool IsDerived(const Task& task) const {
    return task.criterion->extent() != main_criterion().extent();
  }

  /// See Criterion.
  int CheckTargets(const Posterior& targets, bool is_from_posteriors, int frames) const;
  double GuessingLoss() const;
  double HopelessLoss() const;
  double LeastLossScale() const { return tasks_.front().scale * main_criterion().LeastLossScale(); }

  /// From each task's sums, ones whose AverageLoss() is the scaled sum of theirs.
  LossSums Combine(std::span<const LossSums> sums) const;

  /// The lines that Kaldi's scripts parse. `progress` is the loss of each stretch of frames.
  std::string Describe(std::span<const LossSums> sums, std::span<const double> progress) const;

 private:
  bool is_single() const { return !is_multitask_ && tasks_.size() == 1 && tasks_[0].scale == 1; }

  std::vector<Task> tasks_;
  bool is_multitask_ = false;
};

}  // namespace doppio
