#include "criterion/criterion.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace doppio {
namespace {

/// Where a frame repeats an id the last value counts, as in Kaldi.
Posterior WithDistinctIds(Posterior targets) {
  int t = 0;
  while (t < targets.frames() && targets.Frame(t).size() <= 1) ++t;
  if (t == targets.frames()) return targets;

  Posterior distinct;
  std::vector<PosteriorEntry> frame;
  for (t = 0; t < targets.frames(); ++t) {
    frame.assign(targets.Frame(t).begin(), targets.Frame(t).end());
    std::ranges::stable_sort(frame, {}, &PosteriorEntry::id);
    for (size_t i = 0; i < frame.size(); ++i) {
      if (i + 1 == frame.size() || frame[i + 1].id != frame[i].id) distinct.Add(frame[i]);
    }
    distinct.EndFrame();
  }
  return distinct;
}

}  // namespace

PackedTargets WholeForEachOutput(Posterior entries, const OutputFrames& outputs) {
  const EntryRange all{0, static_cast<int>(entries.entries().size())};
  return {std::move(entries), std::vector(outputs.count, all)};
}

PackedTargets Criterion::Pack(Posterior targets, const OutputFrames& /*outputs*/) const {
  return {WithDistinctIds(std::move(targets))};
}

Posterior Criterion::WithLattice(std::string_view /*key*/, const Posterior& /*alignment*/,
                                 const Lattice& /*lattice*/) const {
  Fail("this criterion takes no lattices");
}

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
              id > 0   ? ". If these are transition-ids, convert them with ali-to-pdf"
              : t == 0 ? ". If these are numerators, give --objective-function=lfmmi"
                       : "");
      Require(std::isfinite(weight) && weight >= least, "frame {} has the value {} for label {}", t,
              weight, id);
    }
  }
}

}  // namespace doppio
