// A block for each row finds the denominator's posteriors, which never leave its shared memory.
#include "cumatrix/cuda/fours.cuh"
#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/ops/diff-lfmmi.h"

namespace doppio {
namespace {

constexpr int kThreads = 256;

/// Many states have one pdf, and their posteriors are added up as integers, so that the order
/// doesn't matter. The scale of the counts is only roughly known, so this returns their sum.
__device__ float CountPosteriors(const DenominatorPaths& paths, int r, int* counts) {
  constexpr float kOne = 1 << 28;  // which leaves that scale a factor of 8
  const DenominatorScratch<MatrixView>& scratch = paths.scratch;
  const float scale = expf(scratch.log_scales(r, 0) + scratch.log_scales(r, 1) -
                           paths.log_totals[r % paths.sequences.streams()]);
  constexpr int kAtOnce = 5;
  const int states = static_cast<int>(paths.graph.states.size());
  int total = 0;
  for (int first = threadIdx.x; first < states; first += kAtOnce * kThreads) {
    float entering[kAtOnce], looping[kAtOnce];
#pragma unroll
    for (int k = 0; k < kAtOnce; ++k) {
      const int s = min(first + k * kThreads, states - 1);
      const float beta = __ldcs(&scratch.beta(r, s));
      entering[k] = __ldcs(&scratch.entering(r, s)) * beta;
      looping[k] = __ldcs(&scratch.looping(r, s)) * beta;
    }
#pragma unroll
    for (int k = 0; k < kAtOnce; ++k) {
      const int s = first + k * kThreads;
      if (s >= states) break;
      const int entered = __float2int_rn(entering[k] * scale * kOne);
      const int looped = __float2int_rn(looping[k] * scale * kOne);
      if (entered != 0) atomicAdd(&counts[paths.graph.states[s].pdf], entered);
      if (looped != 0) atomicAdd(&counts[paths.graph.states[s].loop_pdf], looped);
      total += entered + looped;
    }
  }
  return BlockTeam::SumOfThreads(static_cast<float>(total));
}

/// Returns this thread's part of the squared excess.
template <bool kIsAligned>
__device__ float StoreDerivatives(const DiffLfMmi& op, int r, const FourOf<int>* gaps, float unit) {
  const LfMmiOutputs& y = op.denominator.y;
  const float weight = op.numerator.frames[r].weight;
  float squared_excess = 0;
#pragma unroll 2
  for (int first = 4 * threadIdx.x; first < y.cols(); first += 4 * kThreads) {
    const Columns at(first, y.cols(), kIsAligned);
    FourFloats four{};
    if (weight != 0) {
      four = at.Load(y.products, r);
      const FourFloats bias = y.bias.empty() ? FourFloats{} : at.Load(y.bias.data());
      const FourOf<int> gap = gaps[first / 4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float excess = DiffLfMmi::Excess(four[i] + bias[i]);
        squared_excess += excess * excess;
        four[i] = op.Derivative(weight, unit * static_cast<float>(gap[i]), excess);
      }
    }
    if (op.diff.has_floats()) at.Store(&op.diff(r, 0), four);
    if (op.diff.has_rounded()) at.StoreRounded(op.diff, r, four);
  }
  return squared_excess;
}

template <bool kIsAligned>
__global__ void __launch_bounds__(kThreads)
    DiffLfMmiKernel(Stamps stamps, const __grid_constant__ DiffLfMmi op) {
  const Stamper stamper(stamps);
  extern __shared__ FourOf<int> fours[];
  int* counts = fours->values;
  const int r = blockIdx.x;
  const BlockTeam team;
  team.ForEach(CeilDiv(op.denominator.y.cols(), 4), [&](int i) { fours[i] = {}; });
  TakeTurn();
  if (op.numerator.frames[r].weight == 0) {
    StoreDerivatives<kIsAligned>(op, r, fours, 0);
    return;
  }
  const float total = CountPosteriors(op.denominator, r, counts);
  const std::span<const PosteriorEntry> entries = op.numerator.Entries(r);
  team.ForEach(static_cast<int>(entries.size()),
               [&](int i) { counts[entries[i].id] -= __float2int_rn(entries[i].weight * total); });
  const float squared_excess =
      BlockTeam::SumOfThreads(StoreDerivatives<kIsAligned>(op, r, fours, 1 / total));
  if (threadIdx.x == 0) op.AddLoss(r, squared_excess);
}

}  // namespace

void DiffLfMmi::RunCuda(CudaStream& stream) const {
  const LfMmiOutputs& y = denominator.y;
  const bool is_aligned =
      HasAlignedFours(y.products) && HasAlignedFours(diff) && HasAlignedFours(AsRow(y.bias));
  stream.Launch(is_aligned ? DiffLfMmiKernel<true> : DiffLfMmiKernel<false>,
                LaunchShape{.grid = y.rows(),
                            .block = kThreads,
                            .shared_bytes = RoundUp(y.cols(), 4) * int{sizeof(int)},
                            .start = Start::kEarly},
                *this);
}

}  // namespace doppio
