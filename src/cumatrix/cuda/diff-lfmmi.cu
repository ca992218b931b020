// A block for each row finds the denominator's posteriors, which never leave its shared memory.
#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/ops/diff-lfmmi.h"

namespace doppio {
namespace {

constexpr int kThreads = 256;

/// Many states have one pdf, and their posteriors are added up as integers, so that the order
/// doesn't matter. The counts are on a scale that is only roughly known.
__device__ void CountPosteriors(const DenominatorPaths& paths, int r, unsigned* counts) {
  constexpr float kOne = 1 << 29;
  const DenominatorScratch<MatrixView>& scratch = paths.scratch;
  const float scale = expf(scratch.log_scales(r, 0) + scratch.log_scales(r, 1) -
                           paths.log_totals[r % paths.sequences.streams()]);
  constexpr int kAtOnce = 5;
  const int states = static_cast<int>(paths.graph.states.size());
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
      if (const unsigned count = __float2uint_rn(entering[k] * scale * kOne))
        atomicAdd(&counts[paths.graph.states[s].pdf], count);
      if (const unsigned count = __float2uint_rn(looping[k] * scale * kOne))
        atomicAdd(&counts[paths.graph.states[s].loop_pdf], count);
    }
  }
  __syncthreads();
}

__global__ void __launch_bounds__(kThreads)
    DiffLfMmiKernel(Stamps stamps, const __grid_constant__ DiffLfMmi op) {
  const Stamper stamper(stamps);
  extern __shared__ float posteriors[];
  auto* counts = reinterpret_cast<unsigned*>(posteriors);
  const int r = blockIdx.x;
  const int pdfs = op.denominator.y.cols();
  const BlockTeam team;
  team.ForEach(pdfs, [&](int pdf) { counts[pdf] = 0; });
  TakeTurn();
  if (op.numerator.frames[r].weight != 0) {
    CountPosteriors(op.denominator, r, counts);
    const float unit = 1 / team.Sum(pdfs, [&](int pdf) { return float(counts[pdf]); });
    team.ForEach(pdfs, [&](int pdf) { posteriors[pdf] = unit * counts[pdf]; });
  }
  op.Row(team, r, posteriors);
}

}  // namespace

void DiffLfMmi::RunCuda(CudaStream& stream) const {
  stream.Launch(DiffLfMmiKernel,
                LaunchShape{.grid = denominator.y.rows(),
                            .block = kThreads,
                            .shared_bytes = denominator.y.cols() * int{sizeof(float)},
                            .start = Start::kEarly},
                *this);
}

}  // namespace doppio
