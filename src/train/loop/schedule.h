// Several iterations in one run: how many, at what rates, and which model is written.
#pragma once

#include <cstdint>
#include <string>

#include "base/command-line.h"
#include "cumatrix/ops/step-scalars.h"
#include "train/data/data-set.h"
#include "train/loop/newbob.h"

namespace doppio {

struct ScheduleOptions {
  enum class Kind { kConstant, kNewbob, kCosine };

  std::string lr_schedule = "auto";
  int max_iters = 0;  // 0: one at a constant rate, or else 20
  int warmup_steps = 0;
  int average_last = 1;
  DataSet cv;
  NewbobOptions newbob;

  void Register(CommandLine& command_line);
  void Check() const;

  Kind kind() const;
  bool has_cv() const { return !cv.features.empty(); }
  int iterations() const { return max_iters > 0 ? max_iters : usual_iterations(); }
  int usual_iterations() const { return kind() == Kind::kConstant ? 1 : 20; }
  /// Whether the rate changes from step to step.
  bool has_moving_rate() const { return warmup_steps > 0 || kind() == Kind::kCosine; }

  /// For an iteration, counted from 1. The size of the data is not known beforehand, so the cosine
  /// starts with the second, and expects as many steps as the last one had.
  RatePlan PlanFor(int iteration, float learn_rate, int64_t last_steps) const;
};

}  // namespace doppio
