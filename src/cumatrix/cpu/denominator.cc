// The denominator's forward-backward with a stream in each vector lane, so that an arc is loaded
// once for eight streams. The steps are those of the plain form.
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
  StreamTile(const DenominatorPosteriors& op, int first_stream)
      : op_(op),
        graph_(op.graph),
        first_stream_(first_stream),
        states_(graph_.arcs_out.rows()),
        bundles_(graph_.arcs_in.rows()),
        streams_(std::min(kLanes, op.sequences.streams() - first_stream)) {
    for (int lane = 0; lane < streams_; ++lane)
      lengths_[lane] = op.sequences.Length(first_stream + lane, op.y.rows());
    steps_ = std::ranges::max(lengths_);
    thread_local std::vector<AlignedLanes> memory;
    memory.resize(std::max(memory.size(),
                           states_ + op.y.cols() + static_cast<size_t>(steps_ + 1) * bundles_));
    sums_ = &memory.front().lanes;
    by_pdf_ = sums_ + states_;
    onward_ = by_pdf_ + op.y.cols();
  }

  void Forward() const {
    Lanes* alpha = sums_;
    for (int s = 0; s < states_; ++s) alpha[s] = Lanes{} + (1 + op_.leak) * graph_.initial[s];
    std::array<double, kLanes> log_totals{};
    for (int t = 0; t < steps_; ++t) {
      LoadLikelihoods(t);
      Lanes* flow = FlowsOf(t);
      Lanes total{};
      for (int b = 0; b < bundles_; ++b) {
        Lanes sum;
        graph_.arcs_in.Multiply(b, alpha, sum);
        total += flow[b] = sum * by_pdf_[graph_.bundles[b].pdf];
      }
      for (int lane = 0; lane < kLanes; ++lane)
        log_totals[lane] += t < lengths_[lane] ? std::log(total[lane]) : 0;
      const Lanes scale = 1 / total;
      for (int s = 0; s < states_; ++s) alpha[s] = Lanes{} + op_.leak * graph_.initial[s];
      for (int b = 0; b < bundles_; ++b) alpha[graph_.bundles[b].state] += scale * flow[b];
    }
    for (int lane = 0; lane < streams_; ++lane)
      op_.log_totals[first_stream_ + lane] =
          static_cast<float>(log_totals[lane] + std::log1p(op_.leak));
  }

  void Backward() const {
    Lanes* beta = sums_;
    std::fill_n(beta, states_, Lanes{} + 1);
    for (int t = steps_ - 1; t >= 0; --t) {
      LoadLikelihoods(t);
      for (int b = 0; b < bundles_; ++b)
        onward_[b] = by_pdf_[graph_.bundles[b].pdf] * beta[graph_.bundles[b].state];
      StorePosteriors(t, beta);
      Lanes mean{};
      for (int s = 0; s < states_; ++s) {
        Lanes sum;
        graph_.arcs_out.Multiply(s, onward_, sum);
        mean += graph_.initial[s] * (beta[s] = sum);
      }
      // A stream that ends before this frame starts from a beta of 1.
      Lanes scale = 1 / mean;
      Lanes shift = Lanes{} + op_.leak;
      for (int lane = 0; lane < kLanes; ++lane) {
        if (t < lengths_[lane]) continue;
        scale[lane] = 0;
        shift[lane] = 1;
      }
      for (int s = 0; s < states_; ++s) beta[s] = scale * beta[s] + shift;
    }
  }

 private:
  Lanes* FlowsOf(int t) const { return onward_ + static_cast<size_t>(t + 1) * bundles_; }
  int RowOf(int t, int lane) const { return t * op_.sequences.streams() + first_stream_ + lane; }

  /// Padding has outputs of 0.
  void LoadLikelihoods(int t) const {
    std::fill_n(by_pdf_, op_.y.cols(), Lanes{});
    for (int lane = 0; lane < kLanes; ++lane) {
      if (t >= lengths_[lane]) continue;
      for (int pdf = 0; pdf < op_.y.cols(); ++pdf) by_pdf_[pdf][lane] = op_.y(RowOf(t, lane), pdf);
    }
    auto* values = reinterpret_cast<float*>(by_pdf_);
    CpuTeam().ForEach(kLanes * op_.y.cols(),
                      [=](int i) { values[i] = Exp(Within(values[i], kLargestLfMmiOutput)); });
  }

  void StorePosteriors(int t, const Lanes* beta) const {
    std::fill_n(by_pdf_, op_.y.cols(), Lanes{});
    const Lanes* flow = FlowsOf(t);
    Lanes total{};
    for (int b = 0; b < bundles_; ++b) {
      const Lanes through = flow[b] * beta[graph_.bundles[b].state];
      by_pdf_[graph_.bundles[b].pdf] += through;
      total += through;
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      if (t >= lengths_[lane]) continue;
      const float scale = 1 / total[lane];
      for (int pdf = 0; pdf < op_.y.cols(); ++pdf)
        op_.posteriors(RowOf(t, lane), pdf) = scale * by_pdf_[pdf][lane];
    }
  }

  const DenominatorPosteriors& op_;
  const DenominatorView& graph_;
  int first_stream_;
  int states_;
  int bundles_;
  int streams_;
  std::array<int, kLanes> lengths_{};
  int steps_;
  Lanes* sums_;    // of each state: alpha, and then beta
  Lanes* by_pdf_;  // a frame's likelihoods, and then its posteriors
  Lanes* onward_;  // of each bundle; the flows of all frames follow
};

}  // namespace

void DenominatorPosteriors::RunCpu() const {
  ParallelFor(*this, CeilDiv(sequences.streams(), kLanes), Cost().flops / kLanes,
              [](const DenominatorPosteriors& op, int tile) {
                const StreamTile streams(op, tile * kLanes);
                streams.Forward();
                streams.Backward();
              });
}

}  // namespace doppio
