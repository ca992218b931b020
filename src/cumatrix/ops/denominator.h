// The denominator of LF-MMI (Povey et al., 2016): forward-backward over one graph that all streams
// share. The sums run on probabilities, rescaled at each frame. A stream starts in the graph's
// `initial` distribution, and may end anywhere. The HMM is leaky: at each frame, a path may also
// jump to any state, with `leak` times that state's initial probability.
//
// With e(s) and l(s) the likelihoods of the pdfs that enter state s and loop in it at frame t:
//   alpha[t](s) = e(s) sum_r p(r, s) a(r) + l(s) p(s, s) a(s),  a = alpha[t - 1] + leak initial
//   beta[t - 1](r) = sum_s p(r, s) e(s) beta[t](s) + p(r, r) l(r) beta[t](r) + leak
// Each alpha is scaled to add up to 1, and each beta so that the initial distribution would get 1
// of it before the leak. A stream's last beta is any constant.
//
// Both directions keep two numbers for each state: a `value`, which the arcs multiply, and a `sum`,
// to which they add. After that sparse product, each state takes its step. The product gathers, so
// no two threads add to one sum, and results repeat.
#pragma once

#include <cstdint>
#include <span>

#include "cumatrix/ops/op.h"
#include "cumatrix/ops/sequences.h"
#include "cumatrix/ops/sliced-matrix.h"
#include "cumatrix/scalar-math.h"

namespace doppio {

/// Outputs count as at most this far from 0, so that their exponentials are safe in floats.
inline constexpr float kLargestLfMmiOutput = 30;

DOPPIO_HOST_DEVICE inline float LikelihoodOf(float output) {
  return Exp(Within(output, kLargestLfMmiOutput));
}

/// The network's outputs. Adding their bias here saves a pass over them.
struct LfMmiOutputs {
  ConstMatrixView products;
  ConstVectorView bias;  // may be empty

  DOPPIO_HOST_DEVICE int rows() const { return products.rows(); }
  DOPPIO_HOST_DEVICE int cols() const { return products.cols(); }
  DOPPIO_HOST_DEVICE float Bias(int pdf) const { return bias.empty() ? 0 : bias[pdf]; }
  DOPPIO_HOST_DEVICE float operator()(int r, int pdf) const { return products(r, pdf) + Bias(pdf); }
};

/// What a frame's steps read. T holds a float for each of the streams that run together.
template <typename T>
struct DenominatorFrame {
  T scale;               // 1 over the total of the frame before
  const T* likelihoods;  // of each pdf
  float leak;
};

/// All arcs into a state, but for its self-loop, have one pdf. So a likelihood multiplies their
/// sum, and not each arc.
struct alignas(16) DenominatorState {
  uint16_t pdf;
  uint16_t loop_pdf;
  float loop;  // its probability
  float initial;
  float leaked_in;  // what those arcs bring from the initial distribution

  /// `value` is the forward probability, and `sum` what the arcs bring of those.
  template <typename T>
  DOPPIO_HOST_DEVICE void StepForward(const DenominatorFrame<T>& frame, T& value, T& sum,
                                      T& entering, T& looping, T& total) const {
    entering = frame.likelihoods[pdf] * (sum * frame.scale + frame.leak * leaked_in);
    looping = frame.likelihoods[loop_pdf] * (value * frame.scale + frame.leak * initial) * loop;
    value = entering + looping;
    sum = T{};
    total = total + value;
  }

  /// `sum` is the backward probability, and `value` the same with the frame that enters the state.
  template <typename T>
  DOPPIO_HOST_DEVICE void StepBackward(const DenominatorFrame<T>& frame, T& value, T& sum, T& beta,
                                       T& total) const {
    beta = sum * frame.scale + frame.leak;
    value = frame.likelihoods[pdf] * beta;
    sum = frame.likelihoods[loop_pdf] * beta * loop;
    total = total + value * leaked_in + sum * initial;
  }
};

struct DenominatorView {
  std::span<const DenominatorState> states;
  SlicedMatrixView arcs_in;   // states x the states that the arcs leave, without the self-loops
  SlicedMatrixView arcs_out;  // its transpose
};

/// What the forward-backward leaves for DiffLfMmi. Padding is not written.
template <typename Storage>
struct DenominatorScratch {
  // The CPU runs one direction after the other, and so finds the pdfs' posteriors on its way.
  Storage posteriors;  // as y
  // A GPU runs them side by side, and keeps their results to be multiplied.
  Storage entering;  // these three are rows x states
  Storage looping;
  Storage beta;
  Storage log_scales;  // rows x 2: by how much each direction has been scaled down
  Storage spill;  // (2 streams) x (kLeadingZeros + 2 states), for what shared memory can't hold
};

/// Finds each stream's log probability, and fills the scratch.
struct DenominatorPaths {
  DenominatorView graph;
  float leak;
  LfMmiOutputs y;
  Sequences sequences;
  DenominatorScratch<MatrixView> scratch;
  std::span<float> log_totals;  // of each stream

  std::string_view name() const { return "DenominatorPaths"; }
  void Check() const {
    Require(std::ssize(log_totals) == sequences.streams(), "there are {} totals for {} streams",
            log_totals.size(), sequences.streams());
  }
  /// Those of the scratch that are written here, and read once.
  int64_t result_bytes() const {
    return int64_t{sizeof(float)} * y.rows() *
           (scratch.posteriors.cols() + 3 * scratch.beta.cols());
  }
  OpCost Cost() const {
    return {.flops = y.rows() * (4 * EntryGroup::kSize * std::ssize(graph.arcs_in.groups) +
                                 18 * std::ssize(graph.states)),
            .bytes = 2 * y.products.bytes() + result_bytes()};
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
