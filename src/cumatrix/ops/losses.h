// Public header. Losses and their derivatives, straight from sparse targets.
#pragma once

#include <cmath>
#include <span>

#include "cumatrix/ops/op.h"
#include "cumatrix/ops/softmax.h"
#include "cumatrix/scalar-math.h"
#include "matrix/posterior.h"

namespace doppio {

/// One frame's target: `count` entries of a list, from `first`. A label is one entry of weight 1.
struct FrameTarget {
  int first;
  int count;
  float weight;
};

/// The targets of a batch. A frame's ids must be distinct columns of the output.
struct BatchTargets {
  std::span<const FrameTarget> frames;  // one for each row
  std::span<const PosteriorEntry> entries;
  /// Cross-entropy's derivative spreads this share of a target evenly over all outputs. The loss
  /// stays that of the target itself.
  float smoothing = 0;
  float diff_scale = 1;  // of cross-entropy's derivative; the loss is not scaled either

  DOPPIO_HOST_DEVICE std::span<const PosteriorEntry> Entries(int r) const {
    return {entries.data() + frames[r].first, static_cast<size_t>(frames[r].count)};
  }
};

/// Weighted sums over frames. Each row of a batch has its own, so none needs an atomic add.
struct LossSums {
  double loss;
  double target_entropy;
  double correct;
  double frames;

  LossSums& operator+=(const LossSums& other) {
    loss += other.loss;
    target_entropy += other.target_entropy;
    correct += other.correct;
    frames += other.frames;
    return *this;
  }
};

/// Narrows each frame's target to the ids from first_id up to end_id; one that has none of those
/// gets a weight of 0. A frame's ids must ascend.
struct SelectTargets {
  BatchTargets targets;
  int first_id;
  int end_id;
  std::span<FrameTarget> selected;

  std::string_view name() const { return "SelectTargets"; }
  void Check() const { Require(selected.size() == targets.frames.size(), "the sizes differ"); }
  OpCost Cost() const { return {.bytes = 2 * static_cast<int64_t>(selected.size_bytes())}; }
  ConstMatrixView shape() const { return {nullptr, 1, static_cast<int>(selected.size()), 0}; }
  DOPPIO_HOST_DEVICE void Element(int /*row*/, int r) const {
    FrameTarget frame{};
    frame.first = targets.frames[r].first;
    for (const PosteriorEntry& entry : targets.Entries(r)) {
      frame.first += entry.id < first_id ? 1 : 0;
      frame.count += entry.id >= first_id && entry.id < end_id ? 1 : 0;
    }
    frame.weight = frame.count > 0 ? targets.frames[r].weight : 0;
    selected[r] = frame;
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// What a frame counts for: its weight times the sum of its target.
struct FrameWeight {
  float mass = 0;
  float weight;

  DOPPIO_HOST_DEVICE FrameWeight(const BatchTargets& targets, int r) {
    for (const PosteriorEntry& entry : targets.Entries(r)) mass += entry.weight;
    weight = targets.frames[r].weight * mass;
  }
};

/// Adds a frame's cross-entropy to `sums`. `y(id)` gives the network's output, and `best` the id
/// of the largest.
template <typename Output>
DOPPIO_HOST_DEVICE void ScoreXent(std::span<const PosteriorEntry> entries, FrameWeight frame,
                                  const Output& y, int best, LossSums& sums) {
  PosteriorEntry top{.id = -1, .weight = 0};
  for (const PosteriorEntry& entry : entries) {
    sums.loss -= frame.weight * entry.weight * logf(y(entry.id) + kProbabilityFloor);
    sums.target_entropy -= frame.weight * entry.weight * logf(entry.weight + kProbabilityFloor);
    if (entry.weight > top.weight || (entry.weight == top.weight && entry.id < top.id)) top = entry;
  }
  sums.correct += top.id == best ? frame.weight : 0;
  sums.frames += frame.weight * frame.mass;
}

/// Row r of the cross-entropy. `y(c)` gives the network's output, and `best` its largest column.
/// Column 0 has the id `first_id`.
template <typename Team, typename Output>
DOPPIO_HOST_DEVICE void XentRow(Team team, int r, const Output& y, int best,
                                const BatchTargets& targets, int first_id, const MixedView& diff,
                                LossSums& sums) {
  const std::span<const PosteriorEntry> entries = targets.Entries(r);
  const FrameWeight frame(targets, r);
  team.Once([&] {
    ScoreXent(entries, frame, [&](int id) { return y(id - first_id); }, best + first_id, sums);
  });
  if (diff.empty()) return;
  const float weight = targets.diff_scale * frame.weight;
  const float spread = targets.smoothing * frame.mass / diff.cols();
  team.ForEach(diff.cols(), [&](int c) { diff.Store(r, c, weight * (y(c) - spread)); });
  team.ForEach(static_cast<int>(entries.size()), [&](int i) {
    const int c = entries[i].id - first_id;
    diff.Store(r, c, diff(r, c) - weight * (1 - targets.smoothing) * entries[i].weight);
  });
}

inline void CheckLoss(ConstMatrixView output, const BatchTargets& targets, const MixedView& diff,
                      std::span<const LossSums> sums) {
  RequireOnePerRow("targets", targets.frames.size(), "the output", output);
  RequireOnePerRow("sums", sums.size(), "the output", output);
  if (!diff.empty()) RequireSameShape("the output", output, "diff", diff);
}

/// Cross-entropy of posteriors y. diff = weight * (y - target), which is the derivative at the
/// softmax's input; leave it empty to score alone. Adds to `sums`.
struct DiffXent {
  ConstMatrixView y;
  std::span<const int> best;  // from FindRowMaxId
  BatchTargets targets;
  MixedView diff;
  std::span<LossSums> sums;
  int first_id = 0;  // of y's first column

  std::string_view name() const { return "DiffXent"; }
  void Check() const {
    CheckLoss(y, targets, diff, sums);
    RequireOnePerRow("best", best.size(), "y", y);
  }
  OpCost Cost() const {
    return {.flops = diff.size(), .bytes = diff.bytes() + diff.stored_bytes()};
  }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    XentRow(team, r, [&](int c) { return y(r, c); }, best[r], targets, first_id, diff, sums[r]);
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// DiffXent of softmax(x + bias), where the bias is optional. The posteriors never reach memory.
struct SoftmaxXent {
  ConstMatrixView x;
  ConstVectorView bias;
  BatchTargets targets;
  MixedView diff;  // may be x
  std::span<LossSums> sums;
  bool needs_floats = true;  // if not, and diff has a rounded copy, they may stay unwritten

  std::string_view name() const {
    return bias.empty() ? "Softmax+DiffXent+FindRowMaxId"
                        : "AddVecToRows+Softmax+DiffXent+FindRowMaxId";
  }
  void Check() const {
    CheckLoss(x, targets, diff, sums);
    if (!bias.empty()) RequireOnePerColumn("bias", bias.size(), "x", x);
  }
  DOPPIO_HOST_DEVICE bool spares_floats() const { return !needs_floats && diff.has_rounded(); }
  OpCost Cost() const {
    return {.flops = 7 * x.size(),
            .bytes = x.bytes() + (spares_floats() ? diff.rounded().bytes() : diff.stored_bytes())};
  }
  DOPPIO_HOST_DEVICE float Logit(int r, int c) const {
    return bias.empty() ? x(r, c) : x(r, c) + bias[c];
  }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const SoftmaxRow y(team, x.cols(), [&](int c) { return Logit(r, c); });
    XentRow(team, r, y, y.best(), targets, /*first_id=*/0, diff, sums[r]);
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// Squared error. diff = weight * (y - target), and the loss is weight * |diff|^2 / 2: Kaldi's
/// report cubes the weight, and schedules that were tuned on it should see the same figure.
struct DiffMse {
  ConstMatrixView y;
  BatchTargets targets;
  MixedView diff;
  std::span<LossSums> sums;
  int first_id = 0;  // of y's first column

  std::string_view name() const { return "DiffMse"; }
  void Check() const {
    CheckLoss(y, targets, diff, sums);
    RequireSameShape("y", y, "diff", diff);
  }
  OpCost Cost() const { return {.flops = 4 * y.size(), .bytes = y.bytes() + diff.stored_bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const std::span<const PosteriorEntry> entries = targets.Entries(r);
    const float weight = targets.frames[r].weight;
    team.ForEach(y.cols(), [&](int c) { diff.Store(r, c, weight * y(r, c)); });
    team.ForEach(static_cast<int>(entries.size()), [&](int i) {
      const int c = entries[i].id - first_id;
      diff.Store(r, c, weight * (y(r, c) - entries[i].weight));
    });
    const float squares = team.Sum(y.cols(), [&](int c) { return diff(r, c) * diff(r, c); });
    team.Once([&] {
      sums[r].loss += 0.5 * weight * squares;
      sums[r].frames += weight;
    });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
