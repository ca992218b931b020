// Public header. Connectionist temporal classification (Graves et al., 2006): the probability of a
// sequence of labels, summed over all ways of spreading it over the frames.
//
// L labels make 2 L + 1 states: blank, first label, blank, second label, ..., blank. Each frame
// stays in its state, moves to the next, or skips a blank between two different labels. CtcPaths
// sums the paths into every frame and state from both ends, and DiffCtc joins the two.
#pragma once

#include <span>

#include "cumatrix/ops/log-sum.h"
#include "cumatrix/ops/losses.h"
#include "cumatrix/ops/sequences.h"

namespace doppio {

/// The output that stands for no label.
inline constexpr int kBlank = 0;

/// Links the places of one label in a sequence, so that they can be summed in a fixed order.
struct LabelLink {
  int next;  // or -1
  int is_first;
};

/// One stream's states and frames, seen from its start or from its end.
struct CtcTrellis {
  std::span<const PosteriorEntry> labels;
  int stream;
  int streams;
  int steps;
  bool is_reverse;

  DOPPIO_HOST_DEVICE int states() const { return 2 * static_cast<int>(labels.size()) + 1; }
  DOPPIO_HOST_DEVICE int Row(int n) const {
    return (is_reverse ? steps - 1 - n : n) * streams + stream;
  }
  DOPPIO_HOST_DEVICE int State(int i) const { return is_reverse ? states() - 1 - i : i; }
  DOPPIO_HOST_DEVICE int Label(int i) const {
    return i % 2 == 0 ? kBlank : labels[State(i) / 2].id;
  }
  /// Whether the i-th state can be reached from two before. Blanks never can.
  DOPPIO_HOST_DEVICE bool Skips(int i) const { return i >= 2 && Label(i) != Label(i - 2); }
};

/// What the two ops share.
struct CtcBatch {
  ConstMatrixView y;  // posteriors
  /// Every frame's target is its utterance's labels. None is kBlank, and there are frames enough.
  BatchTargets targets;
  Sequences sequences;
  /// Alpha and beta: the logarithm of the sum of the paths between a frame's state and the
  /// utterance's start, and its end. Both include that frame. A column for each state of the
  /// longest sequence, or more.
  MatrixView from_start;
  MatrixView from_end;
  BasicMatrixView<LabelLink> links;  // a row for each stream, and a column for each label

  void CheckBatch() const {
    RequireOnePerRow("targets", targets.frames.size(), "y", y);
    RequireOnePerRow("from_start", from_start.rows(), "y", y);
    RequireSameShape("from_start", from_start, "from_end", from_end);
    Require(links.rows() == sequences.streams() && 2 * links.cols() + 1 == from_start.cols(),
            "the links are {} x {}, for {} streams and {} states", links.rows(), links.cols(),
            sequences.streams(), from_start.cols());
  }
  DOPPIO_HOST_DEVICE CtcTrellis Trellis(int stream, bool is_reverse = false) const {
    return {targets.Entries(stream), stream, sequences.streams(),
            sequences.Length(stream, y.rows()), is_reverse};
  }
  DOPPIO_HOST_DEVICE static float Score(float posterior) {
    return Logarithm(posterior + kProbabilityFloor);
  }
};

/// Fills from_start, from_end and links. Its cost counts every column, since the host doesn't know
/// the lengths.
struct CtcPaths : CtcBatch {
  std::string_view name() const { return "CtcPaths"; }
  void Check() const { CheckBatch(); }
  OpCost Cost() const { return {.flops = 24 * from_start.size(), .bytes = 4 * from_start.bytes()}; }
  /// A row for each stream and direction.
  ConstMatrixView shape() const { return {nullptr, 2 * sequences.streams(), from_start.cols(), 0}; }

  /// The plain form. Both back ends have a faster one, the GPU's for up to 511 labels.
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int job) const {
    const CtcTrellis trellis = Trellis(job / 2, job % 2 == 1);
    const MatrixView sums = trellis.is_reverse ? from_end : from_start;
    if (!trellis.is_reverse) Link(team, trellis);
    for (int n = 0; n < trellis.steps; ++n) {
      const int r = trellis.Row(n);
      const auto before = [&](int i) {
        if (n == 0) return i == 0 ? 0 : kLogOfZero;  // so paths begin in the first two states
        return sums(trellis.Row(n - 1), trellis.State(i));
      };
      team.ForEach(trellis.states(), [&](int i) {
        sums(r, trellis.State(i)) = LogSum(before(i), i > 0 ? before(i - 1) : kLogOfZero,
                                           trellis.Skips(i) ? before(i - 2) : kLogOfZero) +
                                    Score(y(r, trellis.Label(i)));
      });
    }
  }

  template <typename Team>
  DOPPIO_HOST_DEVICE void Link(Team team, const CtcTrellis& trellis) const {
    const int count = static_cast<int>(trellis.labels.size());
    team.ForEach(count, [&](int i) {
      LabelLink link{.next = -1, .is_first = 1};
      for (int j = count - 1; j >= 0; --j) {
        if (trellis.labels[j].id != trellis.labels[i].id) continue;
        if (j > i) link.next = j;
        if (j < i) link.is_first = 0;
      }
      links(trellis.stream, i) = link;
    });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// After CtcPaths. diff = weight * (y - each label's share of the paths through that frame), which
/// is the derivative of -ln(probability) at the softmax's input. Adds to `sums`, and uses
/// from_start and from_end up.
struct DiffCtc : CtcBatch {
  MixedView diff;
  std::span<LossSums> sums;

  std::string_view name() const { return "DiffCtc"; }
  void Check() const {
    CheckBatch();
    CheckLoss(y, targets, diff, sums);
    RequireSameShape("y", y, "diff", diff);
  }
  OpCost Cost() const {
    return {.flops = y.size() + 8 * from_start.size(),
            .bytes = y.bytes() + diff.stored_bytes() + 2 * from_start.bytes()};
  }

  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    if (!sequences.IsReal(r, y.rows())) {
      return team.ForEach(y.cols(), [&](int c) { diff.Store(r, c, 0); });
    }
    const CtcTrellis trellis = Trellis(r % sequences.streams());
    // The paths through a state take the place of from_start.
    const auto through = [&](int i) -> float& { return from_start(r, i); };
    team.ForEach(trellis.states(), [&](int i) {
      through(i) += from_end(r, i);
      from_end(r, i) = y(r, trellis.Label(i));
    });
    // Both sums hold this frame. The gather above stands apart, since a CPU can't vectorise it.
    team.ForEach(trellis.states(), [&](int i) { through(i) -= Score(from_end(r, i)); });
    // Every frame's paths add up to the same. Dividing by its own sum cancels most of the rounding.
    const float top = team.ArgMax(trellis.states(), through).value;
    const auto paths = [&](int i) { return Exp(through(i) - top); };
    const float total = team.Sum(trellis.states(), paths);
    const int count = static_cast<int>(trellis.labels.size());
    const float of_blanks = team.Sum(count + 1, [&](int i) { return paths(2 * i); });

    const float weight = targets.frames[r].weight;
    team.ForEach(y.cols(), [&](int c) {
      diff.Store(r, c, weight * (y(r, c) - (c == kBlank ? of_blanks / total : 0)));
    });
    team.ForEach(count, [&](int i) {
      if (links(trellis.stream, i).is_first == 0) return;
      float of_label = 0;
      for (int j = i; j >= 0; j = links(trellis.stream, j).next) of_label += paths(2 * j + 1);
      const int c = trellis.labels[i].id;
      diff.Store(r, c, weight * (y(r, c) - of_label / total));
    });
    team.Once([&] {
      if (r == trellis.Row(0)) sums[r].loss -= weight * (top + logf(total));
      sums[r].frames += weight;
    });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
