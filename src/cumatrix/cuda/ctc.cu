// The sums over CTC's paths. Frames follow one another, so the time is that of one frame's chain of
// waits. A thread keeps one state, its neighbours' sums come through shared memory, and its
// posteriors are loaded several frames ahead.
#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/ops/ctc.h"

namespace doppio {
namespace {

constexpr int kAhead = 8;

// A block for each stream and direction.
__global__ void __launch_bounds__(kMostThreads) CtcPathsKernel(Stamps stamps, CtcPaths op) {
  const Stamper stamper(stamps);
  __shared__ float last[2][kMostThreads];  // frames take turns, so one barrier each is enough
  TakeTurn();
  const CtcTrellis trellis = op.Trellis(blockIdx.x / 2, blockIdx.x % 2 == 1);
  if (!trellis.is_reverse) op.Link(BlockTeam(), trellis);
  const MatrixView sums = trellis.is_reverse ? op.from_end : op.from_start;
  const int i = threadIdx.x;
  const bool has_state = i < trellis.states();
  const int label = has_state ? trellis.Label(i) : kBlank;
  const bool skips = has_state && trellis.Skips(i);
  const auto load = [&](int n) { return n < trellis.steps ? op.y(trellis.Row(n), label) : 1; };

  float posteriors[kAhead];
#pragma unroll
  for (int k = 0; k < kAhead; ++k) posteriors[k] = load(k);
  float sum = i == 0 ? 0 : kLogOfZero;
  for (int first = 0; first < trellis.steps; first += kAhead) {
#pragma unroll
    for (int k = 0; k < kAhead; ++k) {
      const int n = first + k;
      const float score = CtcPaths::Score(posteriors[k]);
      posteriors[k] = load(n + kAhead);
      float* before = last[k % 2];
      before[i] = sum;
      __syncthreads();
      sum = LogSum(sum, i > 0 ? before[i - 1] : kLogOfZero, skips ? before[i - 2] : kLogOfZero) +
            score;
      if (has_state && n < trellis.steps) sums(trellis.Row(n), trellis.State(i)) = sum;
    }
  }
}

}  // namespace

void CtcPaths::RunCuda(CudaStream& stream) const {
  if (from_start.cols() > kMostThreads) return ForEachRow(stream, shape(), *this);
  stream.Launch(CtcPathsKernel,
                LaunchShape{.grid = shape().rows(),
                            .block = RoundUp(from_start.cols(), kWarpSize),
                            .start = Start::kEarly},
                *this);
}

void DiffCtc::RunCuda(CudaStream& stream) const {
  ForEachRow(stream, y.cols() > from_start.cols() ? y : ConstMatrixView(from_start), *this);
}

}  // namespace doppio
