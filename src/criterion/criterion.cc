#include "criterion/criterion.h"

#include <cmath>

namespace doppio {

int Criterion::CheckTargets(const Supervision& supervision) const {
  CheckFrameTargets(supervision, -INFINITY);
  return 1;
}

double Criterion::HopelessLoss() const { return INFINITY; }

double AverageLoss(const LossSums& sums) {
  return sums.frames == 0 ? 0 : (sums.loss - sums.target_entropy) / sums.frames;
}

void CheckFrameTargets(const Supervision& supervision, float least) {
  for (int t = 0; t < supervision.frames; ++t) {
    for (const auto& [id, weight] : supervision.targets.Frame(t)) {
      Require(id >= 0 && id < supervision.classes,
              "frame {} has the label {}, but the model has {} outputs, counted from 0{}", t, id,
              supervision.classes,
              id > 0 ? ". If these are transition-ids, convert them with ali-to-pdf" : "");
      Require(std::isfinite(weight) && weight >= least, "frame {} has the value {} for label {}", t,
              weight, id);
    }
  }
}

}  // namespace doppio
