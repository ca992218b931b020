// The loss of a wide output layer. A block keeps its row on the chip, so that the logits are
// read once and their derivative is written once, 16 bytes at a time.
#include "cumatrix/cuda/fours.cuh"
#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/ops/losses.h"

namespace doppio {
namespace {

constexpr int kMostBlockThreads = 512;

/// A row of any width, in shared memory. Until the sum is known, each four is seen by one thread.
class SharedRow {
 public:
  __device__ SharedRow(const SoftmaxXent& op, FourFloats* row) : row_(row), cols_(op.x.cols()) {
    constexpr int kAtOnce = 5;
    for (int first = threadIdx.x; 4 * first < cols_; first += kAtOnce * blockDim.x) {
      FourFloats logits[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const Columns at = At(first + i * blockDim.x);
        if (!at.empty()) logits[i] = at.Load(&op.x(blockIdx.x, 0), -INFINITY);
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const Columns at = At(first + i * blockDim.x);
        if (at.empty()) break;
        const FourFloats bias = op.bias.empty() ? FourFloats{} : at.Load(op.bias.data());
#pragma unroll
        for (int j = 0; j < 4; ++j) logits[i][j] += bias[j];
        row[at.first() / 4] = logits[i];
      }
    }
  }

  /// Calls body(columns, their values) for this thread's fours, from left to right.
  template <typename Body>
  __device__ void ForEach(const Body& body) {
#pragma unroll 4
    for (int g = threadIdx.x; 4 * g < cols_; g += blockDim.x) body(At(g), row_[g]);
  }

 private:
  __device__ Columns At(int four) const { return {4 * four, cols_, /*are_aligned=*/true}; }

  FourFloats* row_;
  int cols_;
};

/// A row of whole fours, of which each thread has up to kFours in registers. That takes a third of
/// the instructions, which are the limit where there are thousands of rows.
template <int kFours>
class RegisterRow {
 public:
  __device__ RegisterRow(const SoftmaxXent& op, FourFloats* /*row*/) : cols_(op.x.cols()) {
    const auto within = [&](int i) { return Columns::Whole(min(First(i), cols_ - 4)); };
#pragma unroll
    for (int i = 0; i < kFours; ++i) values_[i] = within(i).Load(op.x, blockIdx.x);
    if (op.bias.empty()) return;
#pragma unroll
    for (int i = 0; i < kFours; ++i) {
      const FourFloats bias = within(i).Load(op.bias.data());
#pragma unroll
      for (int j = 0; j < 4; ++j) values_[i][j] += bias[j];
    }
  }

  template <typename Body>
  __device__ void ForEach(const Body& body) {
#pragma unroll
    for (int i = 0; i < kFours; ++i) {
      if (First(i) < cols_) body(Columns::Whole(First(i)), values_[i]);
    }
  }

 private:
  __device__ static int First(int i) { return 4 * (threadIdx.x + i * blockDim.x); }

  FourFloats values_[kFours];
  int cols_;
};

/// Turns the logits into the posteriors times a number, in `shared` too. Gives that number and the
/// largest's column.
template <typename Row>
__device__ Maximum Exponentiate(Row& row, FourFloats* shared) {
  Maximum own{-INFINITY, 0};
  row.ForEach([&](Columns at, FourFloats logits) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (logits[i] > own.value) own = {logits[i], at.first() + i};
    }
  });
  const Maximum top = BlockTeam::LargestOfThreads(own);
  float sum = 0;
  row.ForEach([&](Columns at, FourFloats& values) {
    FourFloats four = values;
#pragma unroll
    for (int i = 0; i < 4; ++i) four[i] = Exp(four[i] - top.value);
    values = shared[at.first() / 4] = four;
    sum += (four[0] + four[1]) + (four[2] + four[3]);
  });
  return {BlockTeam::SumOfThreads(sum), top.index};
}

template <typename Row>
__global__ void __launch_bounds__(kMostBlockThreads, 2)
    SoftmaxXentKernel(Stamps stamps, SoftmaxXent op) {
  const Stamper stamper(stamps);
  extern __shared__ FourFloats shared[];
  const int r = blockIdx.x;
  // The scoring is slow but small, so it goes to a warp that has the least else to do.
  const bool scores = threadIdx.x + 1 == blockDim.x;
  TakeTurn();
  if (scores) asm volatile("prefetch.global.L1 [%0];" ::"l"(&op.sums[r]));
  const std::span<const PosteriorEntry> entries = op.targets.Entries(r);
  Row row(op, shared);
  const FrameWeight frame(op.targets, r);
  const auto [total, best] = Exponentiate(row, shared);
  const float scale = 1 / total;
  const auto y = [&](int c) { return scale * shared[c / 4][c % 4]; };

  if (!op.diff.empty()) {
    const float weight = op.targets.diff_scale * frame.weight;
    const float spread = op.targets.smoothing * frame.mass / op.x.cols();
    row.ForEach([&](Columns at, FourFloats diff) {
#pragma unroll
      for (int i = 0; i < 4; ++i) diff[i] = weight * (scale * diff[i] - spread);
      op.spares_floats() ? at.StoreRounded(op.diff, r, diff) : at.Store(op.diff, r, diff);
    });
    __syncthreads();
    for (size_t i = threadIdx.x; i < entries.size(); i += blockDim.x) {
      const auto [id, target] = entries[i];
      op.diff.Store(r, id, weight * (y(id) - spread - (1 - op.targets.smoothing) * target));
    }
  }
  if (scores) {
    LossSums sums = op.sums[r];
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
  const bool has_many_rows = x.rows() > 4 * stream.limits().multiprocessors;
  const int threads = std::clamp(RoundUp(CeilDiv(fours, has_many_rows ? 8 : 1), kWarpSize),
                                 2 * kWarpSize, kMostBlockThreads);
  const int each = CeilDiv(fours, threads);
  const auto kernel = x.cols() % 4 != 0 || each > 8 ? SoftmaxXentKernel<SharedRow>
                      : each > 2                    ? SoftmaxXentKernel<RegisterRow<8>>
                                                    : SoftmaxXentKernel<RegisterRow<2>>;
  stream.Launch(kernel,
                LaunchShape{.grid = x.rows(),
                            .block = threads,
                            .shared_bytes = static_cast<int>(shared_bytes),
                            .start = Start::kEarly},
                *this);
}

}  // namespace doppio
