// The update that our product (product.cu) runs, which can take a layer's bias along.
#pragma once

#include "cumatrix/cuda/product-pipeline.cuh"

namespace doppio {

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
      const Columns columns(first + threadIdx.x % across * 4, bias.x.cols(), /*are_aligned=*/true);
      parts[threadIdx.x] = SumRows(columns, threadIdx.x / across, down);
    }
    __syncthreads();
    if (const int c = threadIdx.x; c < 4 * across && first + c < bias.x.cols()) {
      float sum = 0;
#pragma unroll 8
      for (int part = 0; part < down; ++part) sum += parts[part * across + c / 4][c % 4];
      bias.Finish(first + c, sum);
    }
  }

 private:
  __device__ FourFloats SumRows(Columns columns, int first, int every) const {
    constexpr int kAtOnce = 16;
    const Bf16View x = bias.x.rounded();
    FourFloats sums = {};
    for (; first < x.rows(); first += kAtOnce * every) {
      FourOf<Bf16> terms[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        // A whole four lies within the stride, and what follows the last column is not used.
        const int r = first + i * every;
        terms[i] = r < x.rows() && !columns.empty()
                       ? reinterpret_cast<const FourOf<Bf16>&>(x(r, columns.first()))
                       : FourOf<Bf16>{};
      }
#pragma unroll
      for (int i = 0; i < 4 * kAtOnce; ++i) sums[i % 4] += ToFloat(terms[i / 4][i % 4]);
    }
    return sums;
  }
};

template <UpdateKind kKind>
struct FourWide<UpdateWithBias<kKind>> : FourWideUpdate<kKind> {};

}  // namespace doppio
