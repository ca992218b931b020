// A matrix that one warp keeps in its registers, laid out for the tensor cores.
//
// mma.m16n8k16 multiplies 16 x 16 values by 16 x 8. Both come as blocks of 8 x 8, of which lane l
// holds two neighbours: those from column 2 (l % 4) of row l / 4. The product is spread likewise.
#pragma once

#include <cstdint>

#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/mixed-view.h"

namespace doppio {

template <int kRows, int kDepth>
class ResidentMatrix {
 public:
  /// Takes kRows x kDepth values from (row, column) of `source`, or of its transpose. Whatever lies
  /// outside `source` is 0. Its rows must start on 4 bytes, and an odd one must be followed by a 0.
  template <bool kTransposed>
  __device__ void Load(BasicMatrixView<const Bf16> source, int row, int column) {
#pragma unroll
    for (int m = 0; m < kRowTiles; ++m) {
#pragma unroll
      for (int k = 0; k < kDepthTiles; ++k) {
#pragma unroll
        for (int block = 0; block < 4; ++block) {
          const int top = row + 16 * m + 8 * (block % 2);
          const int left = column + 16 * k + 8 * (block / 2);
          const int r = (kTransposed ? left : top) + Lane() / 4;
          const int c = (kTransposed ? top : left) + Lane() % 4 * 2;
          const bool exists = r < source.rows() && c < source.cols();
          tiles_[m][k][block] = exists ? reinterpret_cast<const uint32_t&>(source(r, c)) : 0;
        }
      }
    }
    if constexpr (kTransposed) {
      // In a loop of its own, so that all loads are under way before the first is needed.
#pragma unroll
      for (auto& row_of_tiles : tiles_) {
#pragma unroll
        for (auto& tile : row_of_tiles) {
#pragma unroll
          for (uint32_t& block : tile) {
            asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(block));
          }
        }
      }
    }
  }

  /// products[v][r] = row r of this times vector v, for `count` vectors of kDepth values. Both are
  /// in shared memory, and the pitches count elements. An odd count writes one more product.
  template <int kVectorPitch, int kProductPitch>
  __device__ void Multiply(const Bf16* vectors, int count, float* products) const {
    // Each mma waits for the last one of its chain, so with few tiles the depth is split too, if
    // the weights have left registers for that.
    constexpr int kChains = kRowTiles >= 4 || kRowTiles * kDepthTiles > 40 ? 1 : 2;
#pragma unroll 1
    for (int first = 0; first < count; first += 8) {
      // Lanes 0 to 15 point at the two halves of 8 vectors. The last stands in for missing ones.
      const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(
          vectors + min(first + Lane() % 8, count - 1) * kVectorPitch + Lane() / 8 % 2 * 8));
      float sums[kChains][kRowTiles][4] = {};
#pragma unroll
      for (int k = 0; k < kDepthTiles; ++k) {
        uint32_t low = 0;
        uint32_t high = 0;
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                     : "=r"(low), "=r"(high)
                     : "r"(address + 32 * k)
                     : "memory");
#pragma unroll
        for (int m = 0; m < kRowTiles; ++m) Mma(sums[k % kChains][m], tiles_[m][k], low, high);
      }
      const int vector = first + Lane() % 4 * 2;
      float* mine = products + vector * kProductPitch + Lane() / 4;
      if (vector < count) {
#pragma unroll
        for (int m = 0; m < kRowTiles; ++m) {
#pragma unroll
          for (int i = 0; i < 4; ++i) {
            mine[i % 2 * kProductPitch + 16 * m + 8 * (i / 2)] =
                kChains == 1 ? sums[0][m][i] : sums[0][m][i] + sums[kChains - 1][m][i];
          }
        }
      }
    }
  }

 private:
  static constexpr int kRowTiles = kRows / 16;
  static constexpr int kDepthTiles = kDepth / 16;
  static_assert(kRows % 16 == 0 && kDepth % 16 == 0);

  __device__ static int Lane() { return static_cast<int>(threadIdx.x % kWarpSize); }

  __device__ static void Mma(float (&sums)[4], const uint32_t (&tile)[4], uint32_t low,
                             uint32_t high) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(tile[0]), "r"(tile[1]), "r"(tile[2]), "r"(tile[3]), "r"(low), "r"(high));
  }

  // Indexed by constants alone, which keeps it in registers.
  uint32_t tiles_[kRowTiles][kDepthTiles][4];
};

}  // namespace doppio
