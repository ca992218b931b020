// The denominator of LF-MMI (Povey et al., 2016): forward-backward over one graph that all streams
// share. The sums run on probabilities, rescaled at each frame. A stream starts in the graph's
// `initial` distribution, and may end anywhere. The HMM is leaky: at each frame, a path may also
// jump to any state, with `leak` times that state's initial probability.
#pragma once

#include <span>

#include "cumatrix/ops/op.h"
#include "cumatrix/ops/sequences.h"
#include "cumatrix/scalar-math.h"

namespace doppio {

/// Outputs count as at most this far from 0, so that their exponentials are safe in floats.
inline constexpr float kLargestLfMmiOutput = 30;

struct WeightedIndex {
  int index;
  float weight;
};

/// A sparse matrix in compressed rows.
struct SparseRows {
  std::span<const int> starts;  // one more than the rows
  std::span<const WeightedIndex> entries;

  DOPPIO_HOST_DEVICE int rows() const { return static_cast<int>(starts.size()) - 1; }
  /// Row r times a vector, whose elements are floats or vectors of them. The result is not
  /// returned, because outside AVX code a vector can't be.
  template <typename T>
  DOPPIO_HOST_DEVICE void Multiply(int r, const T* vector, T& result) const {
    T sum{};
    for (int i = starts[r]; i < starts[r + 1]; ++i)
      sum += entries[i].weight * vector[entries[i].index];
    result = sum;
  }
};

/// The arcs into one state with one pdf. A frame's output multiplies their sum, and not each arc.
struct ArcBundle {
  int state;
  int pdf;
};

/// Every sum gathers, so none needs an atomic add, and results repeat.
struct DenominatorView {
  std::span<const float> initial;  // of each state
  std::span<const ArcBundle> bundles;
  SparseRows arcs_in;            // bundles x the states that the arcs leave
  SparseRows arcs_out;           // its transpose
  SparseRows bundles_of_states;  // of ones
  SparseRows bundles_of_pdfs;
};

/// Finds each stream's log probability, and each frame's posteriors of the pdfs, which are its
/// derivative. The CPU runs eight streams at once in memory of its own, and needs no `flows` and
/// `work`.
struct DenominatorPosteriors {
  DenominatorView graph;
  float leak;
  ConstMatrixView y;  // the network's outputs
  Sequences sequences;
  MatrixView flows;             // rows x bundles: the forward probability through each
  MatrixView work;              // streams x (states + bundles)
  MatrixView posteriors;        // as y; padding is not written
  std::span<float> log_totals;  // of each stream

  std::string_view name() const { return "DenominatorPosteriors"; }
  void Check() const {
    RequireSameShape("y", y, "posteriors", posteriors);
    RequireOnePerColumn("bundles_of_pdfs", graph.bundles_of_pdfs.rows(), "y", y);
    Require(std::ssize(log_totals) == sequences.streams(), "there are {} totals for {} streams",
            log_totals.size(), sequences.streams());
  }
  OpCost Cost() const {
    const auto bundles = std::ssize(graph.bundles);
    return {.flops = y.rows() * (4 * std::ssize(graph.arcs_in.entries) + 8 * bundles),
            .bytes = 3 * y.bytes() + int64_t{2 * sizeof(float)} * y.rows() * bundles};
  }
  ConstMatrixView shape() const {
    return {nullptr, sequences.streams(), static_cast<int>(graph.bundles.size()), 0};
  }

  DOPPIO_HOST_DEVICE float Likelihood(int r, int pdf) const {
    return Exp(Within(y(r, pdf), kLargestLfMmiOutput));
  }

  /// The plain form, for one stream.
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int stream) const {
    Forward(team, stream);
    Backward(team, stream);
  }

  template <typename Team>
  DOPPIO_HOST_DEVICE void Forward(Team team, int stream) const {
    const int states = graph.arcs_out.rows();
    const int bundles = graph.arcs_in.rows();
    float* alpha = &work(stream, 0);  // adds up to 1 + leak
    team.ForEach(states, [&](int s) { alpha[s] = (1 + leak) * graph.initial[s]; });
    double log_total = logf(1 + leak);
    for (int t = 0; t < sequences.Length(stream, y.rows()); ++t) {
      const int r = t * sequences.streams() + stream;
      float* flow = &flows(r, 0);
      team.ForEach(bundles, [&](int b) {
        graph.arcs_in.Multiply(b, alpha, flow[b]);
        flow[b] *= Likelihood(r, graph.bundles[b].pdf);
      });
      const float total = team.Sum(bundles, [&](int b) { return flow[b]; });
      log_total += logf(total);
      team.ForEach(states, [&](int s) {
        graph.bundles_of_states.Multiply(s, flow, alpha[s]);
        alpha[s] = alpha[s] / total + leak * graph.initial[s];
      });
    }
    team.Once([&] { log_totals[stream] = static_cast<float>(log_total); });
  }

  template <typename Team>
  DOPPIO_HOST_DEVICE void Backward(Team team, int stream) const {
    const int states = graph.arcs_out.rows();
    const int bundles = graph.arcs_in.rows();
    float* beta = &work(stream, 0);
    float* onward = beta + states;  // of each bundle: its likelihood times beta
    team.ForEach(states, [&](int s) { beta[s] = 1; });
    for (int t = sequences.Length(stream, y.rows()) - 1; t >= 0; --t) {
      const int r = t * sequences.streams() + stream;
      float* flow = &flows(r, 0);
      team.ForEach(bundles, [&](int b) {
        flow[b] *= beta[graph.bundles[b].state];
        onward[b] = Likelihood(r, graph.bundles[b].pdf) * beta[graph.bundles[b].state];
      });
      const float total = team.Sum(bundles, [&](int b) { return flow[b]; });
      team.ForEach(y.cols(), [&](int pdf) {
        graph.bundles_of_pdfs.Multiply(pdf, flow, posteriors(r, pdf));
        posteriors(r, pdf) /= total;
      });
      team.ForEach(states, [&](int s) { graph.arcs_out.Multiply(s, onward, beta[s]); });
      const float mean = team.Sum(states, [&](int s) { return graph.initial[s] * beta[s]; });
      team.ForEach(states, [&](int s) { beta[s] = beta[s] / mean + leak; });
    }
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
