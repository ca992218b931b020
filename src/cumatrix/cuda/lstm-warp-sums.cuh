// How a block's warps, which each hold a part of a product, hand their sums to its cells.
#pragma once

#include "cumatrix/cuda/lstm-block.cuh"

namespace doppio {

/// In shared memory.
template <typename Layout>
class alignas(16) WarpSums {
 public:
  /// Takes what a ResidentMatrix of type Weights gave this warp, and waits for the other warps.
  template <typename Weights, int kOctets>
  __device__ void Store(const typename Weights::template Sums<kOctets>& sums, StreamTile tile) {
#pragma unroll
    for (int o = 0; o < kOctets; ++o) {
      const int stream = 8 * o + Layout::lane() % 4 * 2;
      if (stream >= tile.count) break;  // an odd count writes one more
#pragma unroll
      for (int i = 0; i < Layout::kCells / 4; ++i) {
        sums_[Layout::warp()][stream + i % 2][Weights::RowOf(i / 4, i / 2 % 2)] =
            sums[o][i / 4][i % 4];
      }
    }
    __syncthreads();
  }

  /// For this thread's cell. Forwards each pair of warps has a gate, and backwards all add up.
  template <bool kIsBackward>
  __device__ auto Of(int stream) const {
    const auto of_pair = [&](int i) {
      return sums_[2 * i][stream][Layout::own_cell()] +
             sums_[2 * i + 1][stream][Layout::own_cell()];
    };
    if constexpr (kIsBackward) {
      return (of_pair(0) + of_pair(1)) + (of_pair(2) + of_pair(3));
    } else {
      return Gates{of_pair(0), of_pair(1), of_pair(2), of_pair(3)};
    }
  }

 private:
  // The padding puts the rows that a warp writes together in other banks.
  float sums_[Layout::kWarps][Layout::kStreams][Layout::kCells + 4];
};

}  // namespace doppio
