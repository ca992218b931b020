// The update that our product (product.cu) runs, which can take a layer's bias along.
#pragma once

#include "cumatrix/cuda/fours.cuh"
#include "cumatrix/cuda/product-epilogue.cuh"

namespace doppio {

/// The sums of four columns from `col`, over the rows first, first + every, and so on. x must have
/// aligned fours.
__device__ inline FourFloats SumRoundedFours(Bf16View x, int col, int first, int every) {
  constexpr int kAtOnce = 16;
  // A whole four lies within the stride, and what follows the last column is not used.
  const Columns at = Columns::Whole(col);
  const int end = col < x.cols() ? x.rows() : 0;
  FourFloats sums = {};
  for (; first < end; first += kAtOnce * every) {
    uint2 terms[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i)
      terms[i] = at.LoadPacked(&x(min(first + i * every, end - 1), 0));
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const FourFloats four = Unpack(first + i * every < end ? terms[i] : uint2{});
#pragma unroll
      for (int j = 0; j < 4; ++j) sums[j] += four[j];
    }
  }
  return sums;
}

/// One more column of blocks serves the bias, if there is one, which spares a kernel on the stream.
/// The blocks of a cluster split their tile's rows, which are columns of bias.x.
template <UpdateKind kKind>
struct UpdateWithBias : Update {
  RowSumUpdate bias;

  __host__ __device__ bool has_bias() const { return !bias.x.empty(); }

  /// `parts` is shared memory, with a place for each worker.
  template <typename Tile>
  __device__ void UpdateBias(const Product& product, FourFloats* parts) const {
    const int across = Tile::kRows / 4 >> product.split_bits;
    const int down = kWorkers / across;
    const int first = Tile::first_row() + product.Share(Tile::kRows);
    if (threadIdx.x < kWorkers) {
      parts[threadIdx.x] = SumRoundedFours(bias.x.rounded(), first + threadIdx.x % across * 4,
                                           threadIdx.x / across, down);
    }
    __syncthreads();
    if (const int c = threadIdx.x; c < 4 * across && first + c < bias.x.cols()) {
      float sum = 0;
#pragma unroll 8
      for (int part = 0; part < down; ++part) sum += parts[part * across + c / 4][c % 4];
      bias.Finish(first + c, sum);
    }
  }
};

template <UpdateKind kKind>
struct FourWide<UpdateWithBias<kKind>> : FourWideUpdate<kKind> {};

}  // namespace doppio
