// The GPU's kernels for the three shapes of op (see ops/op.h). In each, neighbouring threads take
// neighbouring columns, so that their accesses coalesce.
#pragma once

#include <algorithm>
#include <cmath>

#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/cuda/stamps.cuh"
#include "cumatrix/cuda/turns.cuh"
#include "cumatrix/ops/op.h"

namespace doppio {

inline constexpr int kMostThreads = 1024;

/// The threads of one block, which must be whole warps.
class BlockTeam {
 public:
  template <typename Body>
  __device__ void ForEach(int count, const Body& body) const {
#pragma unroll 4
    for (int i = threadIdx.x; i < count; i += blockDim.x) body(i);
    __syncthreads();
  }

  template <typename Body>
  __device__ void ForEach(int outer, int inner, const Body& body) const {
    ForEach(outer * inner, [&](int i) { body(i / inner)(i % inner); });
  }

  template <typename Term>
  __device__ float Sum(int count, const Term& term) const {
    float sum = 0;
#pragma unroll 8
    for (int i = threadIdx.x; i < count; i += blockDim.x) sum += term(i);
    return SumOfThreads(sum);
  }
  __device__ static float SumOfThreads(float sum) {
    return Reduce(sum, 0.0F, [](float mine, int lanes) {
      return mine + __shfl_xor_sync(kWholeWarp, mine, lanes);
    });
  }
  /// Two sums cost about as much as one, because they share the waits for shuffles and barriers.
  __device__ static float2 SumOfThreads(float2 sums) {
    return Reduce(sums, float2{}, [](float2 mine, int lanes) {
      return float2{mine.x + __shfl_xor_sync(kWholeWarp, mine.x, lanes),
                    mine.y + __shfl_xor_sync(kWholeWarp, mine.y, lanes)};
    });
  }

  template <typename Value>
  __device__ Maximum ArgMax(int count, const Value& value) const {
    Maximum top{-INFINITY, 0};
#pragma unroll 8
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
      if (const float next = value(i); next > top.value) top = {next, i};
    }
    return LargestOfThreads(top);
  }
  __device__ static Maximum LargestOfThreads(Maximum top) {
    return Reduce(top, Maximum{-INFINITY, 0}, [](Maximum mine, int lanes) {
      const Maximum other{__shfl_xor_sync(kWholeWarp, mine.value, lanes),
                          __shfl_xor_sync(kWholeWarp, mine.index, lanes)};
      const bool wins =
          other.value > mine.value || (other.value == mine.value && other.index < mine.index);
      return wins ? other : mine;
    });
  }

  template <typename Body>
  __device__ void Once(const Body& body) const {
    if (threadIdx.x == 0) body();
    __syncthreads();
  }

 private:
  /// Gives every thread the result. `merge` joins a value with that of the lane `lanes` away.
  template <typename T, typename Merge>
  __device__ static T Reduce(T value, T neutral, const Merge& merge) {
    const auto across_warp = [&](T mine) {
      for (int lanes = kWarpSize / 2; lanes > 0; lanes /= 2) mine = merge(mine, lanes);
      return mine;
    };
    __shared__ T of_warp[kMostThreads / kWarpSize];
    const unsigned lane = threadIdx.x % kWarpSize;
    value = across_warp(value);
    if (lane == 0) of_warp[threadIdx.x / kWarpSize] = value;
    __syncthreads();
    value = across_warp(lane < blockDim.x / kWarpSize ? of_warp[lane] : neutral);
    __syncthreads();  // the next call writes of_warp again
    return value;
  }
};

template <typename Op>
__global__ void ElementKernel(Stamps stamps, int rows, int cols, Op op) {
  const Stamper stamper(stamps);
  TakeTurn();
  const int r = blockIdx.x * blockDim.y + threadIdx.y;
  if (r >= rows) return;
  for (int c = blockIdx.y * blockDim.x + threadIdx.x; c < cols; c += gridDim.y * blockDim.x) {
    op.Element(r, c);
  }
}

/// Calls op.Element(r, c) for each of rows x cols places.
template <typename Op>
void ForEachElement(CudaStream& stream, int rows, int cols, const Op& op) {
  // Small blocks find room beside the products of other streams, but many of them start slowly.
  const int threads = int64_t{rows} * cols <= 1 << 18 ? 128 : 512;
  constexpr int kLargestGridY = 65535;
  const int across = cols > 256 ? 128 : cols > kWarpSize ? 64 : kWarpSize;
  const dim3 block(across, threads / across);
  const dim3 grid(CeilDiv(rows, block.y), std::min(CeilDiv(cols, across), kLargestGridY));
  stream.Launch(ElementKernel<Op>,
                LaunchShape{.grid = grid, .block = block, .start = Start::kEarly}, rows, cols, op);
}

template <typename Op>
void ForEachElement(CudaStream& stream, ConstMatrixView shape, const Op& op) {
  ForEachElement(stream, shape.rows(), shape.cols(), op);
}

// A row's later passes find it in the L1 cache.
template <typename Op>
__global__ void __launch_bounds__(kMostThreads) RowKernel(Stamps stamps, Op op) {
  const Stamper stamper(stamps);
  TakeTurn();
  op.Row(BlockTeam(), static_cast<int>(blockIdx.x));
}

/// Calls op.Row(team, r) for each row of `shape`, with a block for each.
template <typename Op>
void ForEachRow(CudaStream& stream, ConstMatrixView shape, const Op& op) {
  constexpr int kColumnsForEachThread = 2;
  const int warps = std::clamp(CeilDiv(shape.cols(), kColumnsForEachThread * kWarpSize), 1, 16);
  stream.Launch(
      RowKernel<Op>,
      LaunchShape{.grid = shape.rows(), .block = warps * kWarpSize, .start = Start::kEarly}, op);
}

/// The threads of one warp, for a row that needs no sum.
struct WarpTeam {
  template <typename Body>
  __device__ void ForEach(int count, const Body& body) const {
    for (int i = threadIdx.x; i < count; i += kWarpSize) body(i);
    __syncwarp();
  }
  template <typename Body>
  __device__ void ForEach(int outer, int inner, const Body& body) const {
    for (int k = 0; k < outer; ++k) ForEach(inner, body(k));
  }
  template <typename Body>
  __device__ void Once(const Body& body) const {
    ForEach(1, [&](int /*lane*/) { body(); });
  }
};

template <typename Op>
__global__ void NarrowRowKernel(Stamps stamps, int rows, Op op) {
  const Stamper stamper(stamps);
  TakeTurn();
  if (const int r = blockIdx.x * blockDim.y + threadIdx.y; r < rows) op.Row(WarpTeam(), r);
}

/// ForEachRow() with a warp for each row, where there are too many rows to start a block for each.
template <typename Op>
void ForEachNarrowRow(CudaStream& stream, ConstMatrixView shape, const Op& op) {
  constexpr int kRowsInBlock = 8;
  stream.Launch(NarrowRowKernel<Op>,
                LaunchShape{.grid = CeilDiv(shape.rows(), kRowsInBlock),
                            .block = dim3(kWarpSize, kRowsInBlock),
                            .start = Start::kEarly},
                shape.rows(), op);
}

// A block takes 32 columns. The rows are dealt out to kParts sums, which the warps share out and
// the first warp adds up. So kWarps changes the speed, but not the rounding.
template <int kParts, int kWarps, typename Op>
__global__ void __launch_bounds__(kWarps* kWarpSize, 1)
    ColumnSumKernel(Stamps stamps, int rows, int cols, Op op) {
  const Stamper stamper(stamps);
  using Sum = decltype(op.Term(0, 0));
  __shared__ Sum parts[kParts][kWarpSize];
  TakeTurn();
  const int c = blockIdx.x * kWarpSize + threadIdx.x;
  const auto sum_of = [&](unsigned part) {
    Sum sum{};
    // Without branches between them, the loads of several rows are on their way together.
    constexpr int kAtOnce = 8;
    for (int first = part; c < cols && first < rows; first += kAtOnce * kParts) {
      Sum terms[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) terms[i] = op.Term(min(first + i * kParts, rows - 1), c);
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) sum += first + i * kParts < rows ? terms[i] : Sum{};
    }
    return parts[part][threadIdx.x] = sum;
  };
  Sum sum = sum_of(threadIdx.y);
#pragma unroll
  for (int first = kWarps; first < kParts; first += kWarps) sum_of(first + threadIdx.y);
  __syncthreads();
  if (threadIdx.y > 0 || c >= cols) return;
  for (int part = 1; part < kParts; ++part) sum += parts[part][threadIdx.x];
  op.Finish(c, sum);
}

/// Calls op.Finish(c, the sum of op.Term(r, c) over r) for each column of `shape`. Blocks of fewer
/// warps find room sooner beside the products of other streams.
template <int kParts = 32, int kWarps = kParts, typename Op>
void SumEachColumn(CudaStream& stream, ConstMatrixView shape, const Op& op) {
  static_assert(kParts % kWarps == 0);
  stream.Launch(ColumnSumKernel<kParts, kWarps, Op>,
                LaunchShape{.grid = CeilDiv(shape.cols(), kWarpSize),
                            .block = dim3(kWarpSize, kWarps),
                            .start = Start::kEarly},
                shape.rows(), shape.cols(), op);
}

}  // namespace doppio
