// The loss of a wide output layer. A block keeps its row in shared memory, so that the logits are
// read once and their derivative is written once, 16 bytes at a time.
#include "cumatrix/cuda/fours.cuh"
#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/ops/losses.h"

namespace doppio {
namespace {

constexpr int kMostBlockThreads = 512;

/// Fills row[] with the logits. A thread's loads go out several at a time.
__device__ void LoadRow(const SoftmaxXent& op, int r, FourFloats* row) {
  constexpr int kAtOnce = 5;
  const int cols = op.x.cols();
  for (int first = threadIdx.x; 4 * first < cols; first += kAtOnce * blockDim.x) {
    FourFloats logits[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const Columns at(4 * (first + i * blockDim.x), cols, /*are_aligned=*/true);
      if (!at.empty()) logits[i] = at.Load(&op.x(r, 0), -INFINITY);
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const Columns at(4 * (first + i * blockDim.x), cols, /*are_aligned=*/true);
      if (at.empty()) break;
      const FourFloats bias = op.bias.empty() ? FourFloats{} : at.Load(op.bias.data());
#pragma unroll
      for (int j = 0; j < 4; ++j) logits[i][j] += bias[j];
      row[at.first() / 4] = logits[i];
    }
  }
}

/// Turns the logits into the posteriors times a number, and gives that and the largest's column.
__device__ Maximum Exponentiate(int fours, FourFloats* row) {
  const BlockTeam team;
  const Maximum top = team.Largest(fours, [&](int g) {
    const FourFloats logits = row[g];
    Maximum best{-INFINITY, 4 * g};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (logits[i] > best.value) best = {logits[i], 4 * g + i};
    }
    return best;
  });
  const float total = team.Sum(fours, [&](int g) {
    FourFloats four = row[g];
#pragma unroll
    for (int i = 0; i < 4; ++i) four[i] = Exp(four[i] - top.value);
    row[g] = four;
    return (four[0] + four[1]) + (four[2] + four[3]);
  });
  return {total, top.index};
}

__global__ void __launch_bounds__(kMostBlockThreads, 2)
    SoftmaxXentKernel(Stamps stamps, SoftmaxXent op) {
  const Stamper stamper(stamps);
  extern __shared__ FourFloats row[];  // until the sum is known, each is seen by one thread alone
  const int r = blockIdx.x;
  const int fours = CeilDiv(op.x.cols(), 4);
  // The scoring is slow but small, so it goes to a warp that has the least else to do.
  const bool scores = threadIdx.x + 1 == blockDim.x;
  TakeTurn();
  LossSums sums = scores ? op.sums[r] : LossSums{};
  const std::span<const PosteriorEntry> entries = op.targets.Entries(r);
  LoadRow(op, r, row);
  const FrameWeight frame(op.targets, r);
  const auto [total, best] = Exponentiate(fours, row);
  const float scale = 1 / total;
  const auto y = [&](int c) { return scale * row[c / 4][c % 4]; };

  if (!op.diff.empty()) {
    const float weight = op.targets.diff_scale * frame.weight;
    const float spread = op.targets.smoothing * frame.mass / op.x.cols();
    BlockTeam().ForEach(fours, [&](int g) {
      FourFloats diff = row[g];
#pragma unroll
      for (int i = 0; i < 4; ++i) diff[i] = weight * (scale * diff[i] - spread);
      const Columns at(4 * g, op.x.cols(), /*are_aligned=*/true);
      op.spares_floats() ? at.StoreRounded(op.diff, r, diff) : at.Store(op.diff, r, diff);
    });
    for (size_t i = threadIdx.x; i < entries.size(); i += blockDim.x) {
      const auto [id, target] = entries[i];
      op.diff.Store(r, id, weight * (y(id) - spread - (1 - op.targets.smoothing) * target));
    }
  }
  if (scores) {
    ScoreXent(entries, frame, y, best, sums);
    op.sums[r] = sums;
  }
}

}  // namespace

void SoftmaxXent::RunCuda(CudaStream& stream) const {
  constexpr int kForReductions = 1024;  // BlockTeam's own shared bytes
  const int fours = CeilDiv(x.cols(), 4);
  const int64_t shared_bytes = int64_t{fours} * sizeof(FourFloats);
  if (!HasAlignedFours(x) || !HasAlignedFours(AsRow(bias)) || !HasAlignedFours(diff) ||
      shared_bytes + kForReductions > stream.limits().shared_bytes) {
    return ForEachRow(stream, x, *this);
  }
  // With many rows, small blocks let more of them overlap.
  const int threads = x.rows() > 4 * stream.limits().multiprocessors ? fours / 8 : fours;
  stream.Launch(SoftmaxXentKernel,
                LaunchShape{.grid = x.rows(),
                            .block = std::clamp(RoundUp(threads, kWarpSize), 2 * kWarpSize,
                                                kMostBlockThreads),
                            .shared_bytes = static_cast<int>(shared_bytes),
                            .start = Start::kEarly},
                *this);
}

}  // namespace doppio
