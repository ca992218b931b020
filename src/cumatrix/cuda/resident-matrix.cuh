// A matrix that one warp keeps on the chip, laid out for the tensor cores.
//
// mma.m16n8k16 multiplies 16 x 16 values by 16 x 8. Both come as blocks of 8 x 8, of which lane l
// holds two neighbours: those from column 2 (l % 4) of row l / 4. The product is spread likewise.
//
// Which of our rows and depths make up a block is ours to choose, if both factors agree. They are
// chosen so that a lane's values lie together in memory, and one load of 16 bytes serves four
// blocks.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/mixed-view.h"

namespace doppio {

/// Tiles of 16 x 16 take four registers each. With more than 40, too few are left for one mma to
/// start before the last has ended, so the rest go to shared memory. kInterleaved is the order of
/// rows (see RowOf) that a transposed matrix needs, and that any other may have too.
template <int kRows, int kDepth, bool kTransposed, int kMostInRegisters = 40,
          bool kInterleaved = kTransposed>
class ResidentMatrix {
  static constexpr int kRowTiles = kRows / 16;
  static constexpr int kDepthTiles = kDepth / 16;
  static constexpr int kKept = std::min(kRowTiles * kDepthTiles, kMostInRegisters);
  static_assert(kRows % (kInterleaved ? 32 : 16) == 0 && kDepth % 16 == 0);

 public:
  using Overflow = std::array<uint4[kWarpSize], kRowTiles * kDepthTiles - kKept>;

  /// Vectors of `size` values that lie this far apart are read without bank conflicts.
  static constexpr int PitchFor(int size) { return RoundUp(size - 32, 64) + 32; }

  /// A lane's share of 8 kOctets products: [o][m][i] is row RowOf(m, i / 2) for the vector
  /// 8 o + 2 (lane % 4) + i % 2.
  template <int kOctets>
  using Sums = std::array<std::array<std::array<float, 4>, kRowTiles>, kOctets>;

  __device__ static int RowOf(int m, int half) {
    const int j = Lane() / 4;
    return kInterleaved ? m / 2 * 32 + j / 2 * 8 + m % 2 * 4 + half * 2 + j % 2
                        : 16 * m + 8 * half + j;
  }

  /// Takes kRows x kDepth values from (row, column) of `source`, or of its transpose. Whatever lies
  /// outside `source` is 0. Its rows must start on 16 bytes, and be padded with zeros up to there.
  /// A transposed one may be kParts matrices, one below the other, which each give a part of the
  /// depth.
  template <int kParts = 1>
  __device__ void Load(BasicMatrixView<const Bf16> source, int row, int column,
                       Overflow& overflow) {
    // More tiles than this on their way at once would leave no registers for anything else.
    constexpr int kMostAtOnce = 50;
    if constexpr (kRowTiles * kDepthTiles > kMostAtOnce) {
      LoadDepths<kParts, kKept / kRowTiles, kDepthTiles>(source, row, column, overflow);
      __syncwarp();
      LoadDepths<kParts, 0, kKept / kRowTiles>(source, row, column, overflow);
    } else {
      LoadDepths<kParts, 0, kDepthTiles>(source, row, column, overflow);
    }
  }

  /// This times the first 8 kOctets vectors, of `count` in shared memory. They have kDepth values
  /// and lie kPitch apart. The last stands in for missing ones.
  template <int kOctets, int kPitch>
  __device__ Sums<kOctets> Multiply(const Overflow& overflow, const Bf16* vectors,
                                    int count) const {
    // Each mma waits for the last one of its chain, so with few tiles the depth is split too.
    constexpr int kChains = kRowTiles * kOctets >= 4 ? 1 : 2;
    Sums<kOctets> sums[kChains] = {};
    uint4 values[kOctets];
#pragma unroll
    for (int k = 0; k < kDepthTiles; ++k) {
#pragma unroll
      for (int o = 0; o < kOctets; ++o) {
        if (k % 2 == 0)
          values[o] = LoadWords(
              k, vectors[min(8 * o + Lane() / 4, count - 1) * kPitch + DepthOf(k, Lane() % 4)]);
      }
#pragma unroll
      for (int m = 0; m < kRowTiles; ++m) {
        const int t = k * kRowTiles + m;
        const uint4 tile = t < kKept ? kept_[t] : overflow[t - kKept][Lane()];
#pragma unroll
        for (int o = 0; o < kOctets; ++o) {
          Mma(sums[k % kChains][o][m], tile, k % 2 == 0 ? values[o].x : values[o].z,
              k % 2 == 0 ? values[o].y : values[o].w);
        }
      }
    }
    if constexpr (kChains == 2) {
#pragma unroll
      for (int i = 0; i < 4 * kRowTiles * kOctets; ++i) {
        sums[0][i / 4 / kRowTiles][i / 4 % kRowTiles][i % 4] +=
            sums[1][i / 4 / kRowTiles][i / 4 % kRowTiles][i % 4];
      }
    }
    return sums[0];
  }

 private:
  __device__ static int Lane() { return static_cast<int>(threadIdx.x % kWarpSize); }

  /// Depth tiles come in pairs, but for an odd last one.
  __device__ static constexpr bool IsSingle(int k) { return k % 2 == 0 && k + 1 == kDepthTiles; }
  /// The first of the four depths that the lanes with this l % 4 hold of tile k.
  __device__ static int DepthOf(int k, int quarter) {
    return k / 2 * 32 + (IsSingle(k) ? 4 : 8) * quarter + k % 2 * 4;
  }
  /// A lane's values for the tile k, which is even, and for its twin.
  __device__ static uint4 LoadWords(int k, const Bf16& first) {
    if (!IsSingle(k)) return reinterpret_cast<const uint4&>(first);
    const uint2 words = reinterpret_cast<const uint2&>(first);
    return {words.x, words.y, 0, 0};
  }

  /// The depth tiles from kFirst, which is even, up to kEnd.
  template <int kParts, int kFirst, int kEnd>
  __device__ void LoadDepths(BasicMatrixView<const Bf16> source, int row, int column,
                             Overflow& overflow) {
    uint32_t tiles[kDepthTiles][kRowTiles][4];
    if constexpr (kTransposed) {
      static_assert(kEnd - kFirst == kDepthTiles);
      LoadTransposed<kParts>(source, row, column, tiles);
    } else {
      LoadPlain<kFirst, kEnd>(source, row, column, tiles);
    }
#pragma unroll
    for (int t = kRowTiles * kFirst; t < kRowTiles * kEnd; ++t) {
      const uint32_t (&blocks)[4] = tiles[t / kRowTiles][t % kRowTiles];
      (t < kKept ? kept_[t] : overflow[t - kKept][Lane()]) = {blocks[0], blocks[1], blocks[2],
                                                              blocks[3]};
    }
  }

  template <int kFirst, int kEnd>
  __device__ static void LoadPlain(BasicMatrixView<const Bf16> source, int row, int column,
                                   uint32_t (&tiles)[kDepthTiles][kRowTiles][4]) {
    // All loads are under way before the first is needed, and a branch around each would undo that.
    uint4 loaded[CeilDiv(kDepthTiles, 2)][2 * kRowTiles];
#pragma unroll
    for (int k = kFirst; k < kEnd; k += 2) {
#pragma unroll
      for (int i = 0; i < 2 * kRowTiles; ++i) {
        const int c = column + DepthOf(k, Lane() % 4);
        loaded[k / 2][i] = LoadWords(k, source(min(row + RowOf(i / 2, i % 2), source.rows() - 1),
                                               c < source.cols() ? c : 0));
      }
    }
    __syncwarp();
#pragma unroll
    for (int k = kFirst; k < kEnd; k += 2) {
#pragma unroll
      for (int i = 0; i < 2 * kRowTiles; ++i) {
        const bool exists = row + RowOf(i / 2, i % 2) < source.rows() &&
                            column + DepthOf(k, Lane() % 4) < source.cols();
        const uint4 words = exists ? loaded[k / 2][i] : uint4{};
        tiles[k][i / 2][i % 2] = words.x;
        tiles[k][i / 2][i % 2 + 2] = words.y;
        if (IsSingle(k)) continue;
        tiles[k + 1][i / 2][i % 2] = words.z;
        tiles[k + 1][i / 2][i % 2 + 2] = words.w;
      }
    }
  }

  template <int kParts>
  __device__ static void LoadTransposed(BasicMatrixView<const Bf16> source, int row, int column,
                                        uint32_t (&tiles)[kDepthTiles][kRowTiles][4]) {
    constexpr unsigned kPartDepth = kDepth / kParts;
    const int part_rows = source.rows() / kParts;
#pragma unroll
    for (int i = 0; i < 2 * kDepthTiles; ++i) {
      const unsigned depth = DepthOf(i / 2, Lane() / 8) + i % 2 * 2 + Lane() / 4 % 2;
      const int r = column + depth % kPartDepth;
#pragma unroll
      for (int m = 0; m < kRowTiles; m += 2) {
        const int c = row + 16 * m + Lane() % 4 * 8;
        const uint4 words =
            r < part_rows && c < source.cols()
                ? reinterpret_cast<const uint4&>(source(depth / kPartDepth * part_rows + r, c))
                : uint4{};
        tiles[i / 2][m][i % 2 * 2] = words.x;
        tiles[i / 2][m][i % 2 * 2 + 1] = words.y;
        tiles[i / 2][m + 1][i % 2 * 2] = words.z;
        tiles[i / 2][m + 1][i % 2 * 2 + 1] = words.w;
      }
    }
    // In a loop of its own, so that all loads are under way before the first is needed.
#pragma unroll
    for (int i = 0; i < 4 * kRowTiles * kDepthTiles; ++i) {
      asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;"
                   : "+r"(tiles[i / 4 / kRowTiles][i / 4 % kRowTiles][i % 4]));
    }
  }

  __device__ static void Mma(std::array<float, 4>& sums, uint4 tile, uint32_t low, uint32_t high) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(tile.x), "r"(tile.y), "r"(tile.z), "r"(tile.w), "r"(low), "r"(high));
  }

  // Indexed by constants alone, which keeps it in registers.
  std::array<uint4, kKept> kept_;
};

}  // namespace doppio
