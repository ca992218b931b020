#include "train/loop/schedule.h"

#include <algorithm>

#include "base/text.h"

namespace doppio {

void ScheduleOptions::Register(CommandLine& command_line) {
  command_line.Add("lr-schedule", &lr_schedule,
                   "constant; newbob: halve the rate and undo iterations, by the held-out loss; "
                   "cosine: fall to 0 by the last step; auto: newbob with --cv-features, or else "
                   "constant");
  command_line.Add("max-iters", OrAuto{&max_iters},
                   "Passes over the data; auto: one at a constant rate, or else 20");
  command_line.Add("warmup-steps", &warmup_steps, "The rate rises from 0 over so many batches");
  command_line.Add("average-last", &average_last,
                   "Write the mean of the models after so many last iterations");
  command_line.Add("cv-features", &cv.features, "Held-out features, to score after each iteration");
  command_line.Add("cv-targets", &cv.targets, "Targets for --cv-features");
  command_line.Add("cv-frame-weights", &cv.frame_weights, "Frame weights for --cv-features");
  command_line.Add("cv-utt-weights", &cv.utt_weights, "Utterance weights for --cv-features");
  newbob.Register(command_line);
}

ScheduleOptions::Kind ScheduleOptions::kind() const {
  if (lr_schedule == "auto") return has_cv() ? Kind::kNewbob : Kind::kConstant;
  constexpr std::array<std::string_view, 4> kWords = {"constant", "newbob", "cosine", "auto"};
  return Choose<Kind>("--lr-schedule", lr_schedule, kWords);
}

void ScheduleOptions::Check() const {
  newbob.Check();
  Require(max_iters >= 0, "--max-iters: expected 1 or more but found {}", max_iters);
  Require(warmup_steps >= 0, "--warmup-steps: expected 0 or more but found {}", warmup_steps);
  Require(average_last >= 1 && average_last <= iterations(),
          "--average-last must be from 1 to the {} iteration(s) of --max-iters, but is {}",
          iterations(), average_last);
  Require(cv.features.empty() == cv.targets.empty(),
          "--cv-features and --cv-targets must be given together");
  Require(has_cv() || (kind() != Kind::kNewbob && newbob == NewbobOptions() &&
                       cv.frame_weights.empty() && cv.utt_weights.empty()),
          "the newbob schedule's flags and --cv-*-weights need --cv-features and --cv-targets");
  Require(kind() == Kind::kNewbob || newbob == NewbobOptions(),
          "the newbob schedule's flags have no meaning under --lr-schedule={}", lr_schedule);
  Require(kind() != Kind::kCosine || iterations() > 1,
          "--lr-schedule=cosine needs two iterations or more, since the first counts the steps");
}

RatePlan ScheduleOptions::PlanFor(int iteration, float learn_rate, int64_t last_steps) const {
  RatePlan plan{.peak = learn_rate, .warmup_steps = warmup_steps};
  if (kind() == Kind::kCosine && iteration > 1) {
    const double falling = iterations() - 1;
    plan.phase = (iteration - 2) / falling;
    plan.phase_per_step = 1 / (falling * std::max<int64_t>(last_steps, 1));
  }
  return plan;
}

}  // namespace doppio
