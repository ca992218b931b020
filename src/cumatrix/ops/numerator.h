// The numerator of LF-MMI. Each stream has its own acyclic graph of phones. A frame's
// target is the range of those that it may be in. The sums run on logarithms, because the true path
// through a long utterance can be far less likely than the best one so far.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "cumatrix/ops/denominator.h"
#include "cumatrix/ops/log-sum.h"
#include "cumatrix/ops/losses.h"

namespace doppio {

/// A phone of a numerator, in the entries of BatchTargets. Its links count phones from this one,
/// and 0 is none. Those before it and those after it each form a linked list.
struct PackedPhone {
  static constexpr int kEntries = 4;

  int pdf;
  int loop_pdf;
  bool may_start;
  bool may_end;
  int first_before;
  int next_merging;  // the next that ends where this one does
  int first_after;
  int next_branching;  // the next that starts where this one does

  std::array<PosteriorEntry, kEntries> ToEntries() const {
    return {{{pdf, may_start ? 1.0F : 0},
             {loop_pdf, may_end ? 1.0F : 0},
             {first_before, static_cast<float>(next_merging)},
             {first_after, static_cast<float>(next_branching)}}};
  }
  DOPPIO_HOST_DEVICE static PackedPhone At(const PosteriorEntry* e) {
    return {e[0].id,          e[1].id,
            e[0].weight != 0, e[1].weight != 0,
            e[2].id,          static_cast<int>(e[2].weight),
            e[3].id,          static_cast<int>(e[3].weight)};
  }
};

/// A numerator has no probabilities of its own. Each pdf costs what it costs in the denominator on
/// average, which keeps the loss on one scale for all graphs.
struct PdfCosts {
  float first;  // in a stream's first frame
  float later;
};

/// What the numerator's ops share.
struct NumeratorBatch {
  LfMmiOutputs y;
  BatchTargets targets;
  Sequences sequences;
  std::span<const PdfCosts> costs;
  MatrixView alpha;  // rows x (2 phones): with this frame as the phone's first, and as a later one
  MatrixView beta;   // rows x phones: after this frame

  void CheckBatch() const {
    RequireOnePerRow("targets", targets.frames.size(), "y", y.products);
    RequireOnePerColumn("costs", costs.size(), "y", y.products);
    Require(alpha.rows() == y.rows() && beta.rows() == y.rows() && alpha.cols() == 2 * beta.cols(),
            "alpha is {} x {} and beta {} x {}, for {} rows", alpha.rows(), alpha.cols(),
            beta.rows(), beta.cols(), y.rows());
  }
  /// Phones are numbered through the whole batch.
  DOPPIO_HOST_DEVICE int FirstPhone(int r) const {
    return targets.frames[r].first / PackedPhone::kEntries;
  }
  DOPPIO_HOST_DEVICE int Phones(int r) const {
    return targets.frames[r].count / PackedPhone::kEntries;
  }
  DOPPIO_HOST_DEVICE PackedPhone Phone(int number) const {
    return PackedPhone::At(targets.entries.data() + int64_t{number} * PackedPhone::kEntries);
  }
};

/// Fills alpha and beta.
struct NumeratorPaths : NumeratorBatch {
  std::string_view name() const { return "NumeratorPaths"; }
  void Check() const { CheckBatch(); }
  OpCost Cost() const {
    return {.flops = 48 * alpha.size(), .bytes = 2 * (alpha.bytes() + beta.bytes())};
  }
  /// A row for each stream and direction.
  ConstMatrixView shape() const { return {nullptr, 2 * sequences.streams(), alpha.cols(), 0}; }

  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int job) const {
    const int steps = sequences.Length(job / 2, y.rows());
    for (int n = 0; n < steps; ++n) {
      const int r = (job % 2 == 0 ? n : steps - 1 - n) * sequences.streams() + job / 2;
      if (job % 2 == 0) {
        team.ForEach(Phones(r), [&](int i) { Forward(r, i, n == 0); });
      } else {
        team.ForEach(Phones(r), [&](int i) { beta(r, i) = Backward(r, i, n == 0); });
      }
    }
  }

  DOPPIO_HOST_DEVICE float Score(int r, int pdf) const {
    return Within(y(r, pdf), kLargestLfMmiOutput) -
           (r < sequences.streams() ? costs[pdf].first : costs[pdf].later);
  }
  /// Adds the paths that are in this phone at this row to `sum`.
  DOPPIO_HOST_DEVICE float WithPathsIn(int r, int number, float sum) const {
    const int i = number - FirstPhone(r);
    return i < 0 || i >= Phones(r) ? sum : LogSum(sum, alpha(r, 2 * i), alpha(r, 2 * i + 1));
  }
  /// Adds the paths that go on from this phone, with this pdf at this row, to `sum`.
  DOPPIO_HOST_DEVICE float WithPathsFrom(int r, int number, int pdf, float sum) const {
    const int i = number - FirstPhone(r);
    return i < 0 || i >= Phones(r) ? sum : LogSum(sum, Score(r, pdf) + beta(r, i), kLogOfZero);
  }

  DOPPIO_HOST_DEVICE void Forward(int r, int i, bool is_first) const {
    int number = FirstPhone(r) + i;
    const PackedPhone phone = Phone(number);
    float entering = is_first && phone.may_start ? 0 : kLogOfZero;
    float staying = entering;
    if (!is_first) {
      const int before = r - sequences.streams();
      staying = WithPathsIn(before, number, staying);
      for (int link = phone.first_before; link != 0; link = Phone(number).next_merging)
        entering = WithPathsIn(before, number += link, entering);
    }
    alpha(r, 2 * i) = entering + Score(r, phone.pdf);
    alpha(r, 2 * i + 1) = staying + Score(r, phone.loop_pdf);
  }

  DOPPIO_HOST_DEVICE float Backward(int r, int i, bool is_last) const {
    int number = FirstPhone(r) + i;
    const PackedPhone phone = Phone(number);
    if (is_last) return phone.may_end ? 0 : kLogOfZero;
    const int after = r + sequences.streams();
    float sum = WithPathsFrom(after, number, phone.loop_pdf, kLogOfZero);
    for (int link = phone.first_after; link != 0; link = Phone(number).next_branching) {
      number += link;
      sum = WithPathsFrom(after, number, Phone(number).pdf, sum);
    }
    return sum;
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// After NumeratorPaths. Finds each stream's log probability, and each frame's posteriors as
/// targets.
struct NumeratorPosteriors : NumeratorBatch {
  static constexpr float kLeastPosterior = 1e-7F;

  std::span<float> log_totals;
  std::span<FrameTarget> frames_out;      // padding gets a weight of 0
  std::span<PosteriorEntry> entries_out;  // a row has as many as alpha

  std::string_view name() const { return "NumeratorPosteriors"; }
  void Check() const {
    CheckBatch();
    RequireOnePerRow("frames_out", frames_out.size(), "y", y.products);
    Require(std::ssize(entries_out) >= alpha.size(), "entries_out has too little room");
  }
  OpCost Cost() const { return {.flops = 8 * alpha.size(), .bytes = alpha.bytes() + beta.bytes()}; }
  ConstMatrixView shape() const { return {nullptr, 1, y.rows(), 0}; }

  DOPPIO_HOST_DEVICE void Element(int /*row*/, int r) const {
    // The stream that pads a rank's share of a batch has one step without phones.
    const int count = sequences.IsReal(r, y.rows()) ? 2 * Phones(r) : 0;
    // Every frame's paths add up to the same. Dividing by its own sum cancels most of the rounding.
    const auto through = [&](int i) { return alpha(r, i) + beta(r, i / 2); };
    float top = -INFINITY;
    for (int i = 0; i < count; ++i) top = std::max(top, through(i));
    float total = 0;
    for (int i = 0; i < count; ++i) total += Exp(through(i) - top);
    FrameTarget frame{r * alpha.cols(), 0, count > 0 ? targets.frames[r].weight : 0};
    for (int i = 0; i < count; ++i) Add(r, i, Exp(through(i) - top) / total, frame);
    frames_out[r] = frame;
    if (r < sequences.streams()) log_totals[r] = top + logf(total);
  }

  /// Several phones may have one pdf, and a target's ids must differ.
  DOPPIO_HOST_DEVICE void Add(int r, int i, float posterior, FrameTarget& frame) const {
    if (posterior < kLeastPosterior) return;
    const PackedPhone phone = Phone(FirstPhone(r) + i / 2);
    const int pdf = i % 2 == 0 ? phone.pdf : phone.loop_pdf;
    int place = frame.first;
    while (place < frame.first + frame.count && entries_out[place].id != pdf) ++place;
    if (place == frame.first + frame.count) entries_out[frame.first + frame.count++] = {pdf, 0};
    entries_out[place].weight += posterior;
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// For boosted MMI (Povey et al., 2008). Lowers the outputs that the numerator has, so that in the
/// denominator a path gains by each of its errors.
struct Boost {
  BatchTargets numerator;  // its posteriors
  float boost;
  MatrixView y;

  std::string_view name() const { return "Boost"; }
  void Check() const { RequireOnePerRow("numerator", numerator.frames.size(), "y", y); }
  OpCost Cost() const { return {.flops = 2 * shape().size(), .bytes = 8 * shape().bytes()}; }
  ConstMatrixView shape() const { return {nullptr, 1, y.rows(), 0}; }

  DOPPIO_HOST_DEVICE void Element(int /*row*/, int r) const {
    for (const auto [pdf, posterior] : numerator.Entries(r)) y(r, pdf) -= boost * posterior;
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
