// The denominator's forward-backward with a stream in each vector lane, so that an arc is loaded
// once for eight streams.
#include "cumatrix/ops/denominator.h"

#include <algorithm>
#include <array>
#include <vector>

#include "cumatrix/cpu/loops.h"

namespace doppio {
namespace {

constexpr int kLanes = 8;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

/// Outside AVX code, the compiler would align Lanes to 16 bytes only.
struct alignas(sizeof(Lanes)) AlignedLanes {
  Lanes lanes;
};

class StreamTile {
 public:
  StreamTile(const DenominatorPaths& op, int first_stream)
      : op_(op),
        states_(op.graph.states),
        first_stream_(first_stream),
        streams_(std::min(kLanes, op.sequences.streams() - first_stream)) {
    for (int lane = 0; lane < streams_; ++lane)
      lengths_[lane] = op.sequences.Length(first_stream + lane, op.y.rows());
    steps_ = std::ranges::max(lengths_);
    thread_local std::vector<AlignedLanes> memory;
    memory.resize(
        std::max(memory.size(), kLeadingZeros + 2 * (op.y.cols() + (steps_ + 1) * states_.size())));
    likelihoods_ = &memory.front().lanes;
    posteriors_ = likelihoods_ + op.y.cols();
    sums_ = posteriors_ + op.y.cols();
    values_ = std::fill_n(sums_ + states_.size(), kLeadingZeros, Lanes{});
  }

  void Forward() const {
    for (size_t s = 0; s < states_.size(); ++s) {
      values_[s] = Lanes{} + states_[s].initial;
      sums_[s] = Lanes{};
    }
    DenominatorFrame<Lanes> frame{Lanes{} + 1, likelihoods_, op_.leak};
    std::array<double, kLanes> log_totals{};
    for (int t = 0; t < steps_; ++t) {
      LoadLikelihoods(t);
      AddProduct(op_.graph.arcs_in);
      Lanes* flows = FlowsOf(t);
      Lanes total{};
      for (size_t s = 0; s < states_.size(); ++s)
        states_[s].StepForward(frame, values_[s], sums_[s], flows[2 * s], flows[2 * s + 1], total);
      for (int lane = 0; lane < kLanes; ++lane)
        log_totals[lane] += t < lengths_[lane] ? std::log(total[lane]) : 0;
      frame.scale = 1 / total;
    }
    for (int lane = 0; lane < streams_; ++lane)
      op_.log_totals[first_stream_ + lane] =
          static_cast<float>(log_totals[lane] + std::log1p(op_.leak));
  }

  void Backward() const {
    std::fill_n(sums_, states_.size(), Lanes{});
    DenominatorFrame<Lanes> frame{Lanes{}, likelihoods_, op_.leak};
    for (int t = steps_ - 1; t >= 0; --t) {
      LoadLikelihoods(t);
      std::fill_n(posteriors_, op_.y.cols(), Lanes{});
      const Lanes* flows = FlowsOf(t);
      Lanes total{};
      for (size_t s = 0; s < states_.size(); ++s) {
        Lanes beta;
        states_[s].StepBackward(frame, values_[s], sums_[s], beta, total);
        posteriors_[states_[s].pdf] += flows[2 * s] * beta;
        posteriors_[states_[s].loop_pdf] += flows[2 * s + 1] * beta;
      }
      StorePosteriors(t);
      AddProduct(op_.graph.arcs_out);
      // A scale of 0 gives all states one beta, as at a stream's end.
      for (int lane = 0; lane < kLanes; ++lane)
        frame.scale[lane] = t < lengths_[lane] ? 1 / total[lane] : 0;
    }
  }

 private:
  /// For each state, what enters it and what loops.
  Lanes* FlowsOf(int t) const { return values_ + (2 * t + 1) * states_.size(); }
  int RowOf(int t, int lane) const { return t * op_.sequences.streams() + first_stream_ + lane; }

  /// Padding has outputs of 0.
  void LoadLikelihoods(int t) const {
    std::fill_n(likelihoods_, op_.y.cols(), Lanes{});
    for (int lane = 0; lane < kLanes; ++lane) {
      if (t >= lengths_[lane]) continue;
      for (int pdf = 0; pdf < op_.y.cols(); ++pdf)
        likelihoods_[pdf][lane] = op_.y(RowOf(t, lane), pdf);
    }
    auto* values = reinterpret_cast<float*>(likelihoods_);
    CpuTeam().ForEach(kLanes * op_.y.cols(), [=](int i) { values[i] = LikelihoodOf(values[i]); });
  }

  void AddProduct(const SlicedMatrixView& arcs) const {
    const EntryFormat format = arcs.format;
    const auto value = [&](int place) -> const Lanes& { return values_[place - kLeadingZeros]; };
    for (const SliceRun run : arcs.runs) {
      const EntryGroup* slice = &arcs.groups[run.first];
      for (const EntryGroup* end = slice + int64_t{run.depth} * kSliceLanes; slice != end;) {
        const EntryGroup* group = nullptr;
        for (int lane = 0, place = 0; lane < kSliceLanes; ++lane) {
          Lanes sum{};
          for (group = slice + lane; !group->AddProducts(format, value, sum);) group += kSliceLanes;
          // The other lanes of a row have no place, and those of no row add zeros.
          if (const int own = format.PlaceOf(group->last()); own != 0) place = own;
          sums_[place - kLeadingZeros] += sum;
        }
        slice = group + 1;
      }
    }
  }

  void StorePosteriors(int t) const {
    Lanes total{};
    for (int pdf = 0; pdf < op_.y.cols(); ++pdf) total += posteriors_[pdf];
    for (int lane = 0; lane < kLanes; ++lane) {
      if (t >= lengths_[lane]) continue;
      const float scale = 1 / total[lane];
      for (int pdf = 0; pdf < op_.y.cols(); ++pdf)
        op_.scratch.posteriors(RowOf(t, lane), pdf) = scale * posteriors_[pdf][lane];
    }
  }

  const DenominatorPaths& op_;
  std::span<const DenominatorState> states_;
  int first_stream_;
  int streams_;
  std::array<int, kLanes> lengths_{};
  int steps_;
  Lanes* likelihoods_;  // these two of each pdf, in one frame
  Lanes* posteriors_;
  Lanes* sums_;
  Lanes* values_;  // the flows of all frames follow
};

}  // namespace

void DenominatorPaths::RunCpu() const {
  Require(scratch.posteriors.rows() >= y.rows() && scratch.posteriors.cols() == y.cols(),
          "the scratch memory doesn't fit the batch");
  ParallelFor(*this, CeilDiv(sequences.streams(), kLanes), Cost().flops / kLanes,
              [](const DenominatorPaths& op, int tile) {
                const StreamTile streams(op, tile * kLanes);
                streams.Forward();
                streams.Backward();
              });
}

}  // namespace doppio
