// Ampere's tensor-core instruction (mma.sync), by which one warp multiplies 16 x 16 values by
// 16 x 8. It takes them from registers, and ldmatrix brings them there from shared memory.
#pragma once

#include "cumatrix/cuda/async-copy.cuh"

namespace doppio {

/// Of one instruction.
inline constexpr int kMmaDepth = 16;

__device__ inline unsigned ThisLane() { return threadIdx.x % kWarpSize; }

/// kMmaDepth values for each of kOuter rows of a or columns of b, spread over a warp's registers.
/// A square is four blocks of 8 x 8, of each of which lane l has two depths from 2 (l % 4) on, at
/// the outer index l / 4.
template <int kOuter>
struct Fragment {
  uint4 squares[kOuter / 16];
};

/// How a warp loads its fragments from a slab, as a SlabCopier left it.
template <DepthRuns kRuns, int kOuter, bool kIsA>
class FragmentLoader {
 public:
  /// Where the warp's part of the slab begins. Each eight lanes point to the stored rows of a
  /// block.
  __device__ FragmentLoader(unsigned outer, unsigned depth) {
    // The order in which the instruction wants the blocks.
    (kIsA ? outer : depth) += ThisLane() / 8 % 2 * 8;
    (kIsA ? depth : outer) += ThisLane() / 16 * 8;
    const unsigned row = ThisLane() % 8;
#pragma unroll
    for (int i = 0; i < kOuter / 16; ++i, outer += 16) {
      places_[i] = Kept(kRuns == kAlongRows
                            ? PlaceInBox(outer + row, depth)
                            : outer / kBox * kBoxBytes + PlaceInBox(depth + row, outer % kBox));
    }
  }

  /// `depth` is within the warp's part, and has no bit in common with where that begins.
  __device__ Fragment<kOuter> Load(uint32_t boxes, int depth) const {
    Fragment<kOuter> fragment;
#pragma unroll
    for (int i = 0; i < kOuter / 16; ++i) {
      uint4& to = fragment.squares[i];
      if constexpr (kRuns == kAlongRows) {
        const uint32_t first = (boxes + places_[0]) ^ depth * int{sizeof(Bf16)};
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to.x), "=r"(to.y), "=r"(to.z), "=r"(to.w)
                     : "r"(first + 16 * i * kBoxRowBytes)
                     : "memory");
      } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to.x), "=r"(to.y), "=r"(to.z), "=r"(to.w)
                     : "r"(boxes + places_[i] + depth * kBoxRowBytes)
                     : "memory");
      }
    }
    return fragment;
  }

 private:
  uint32_t places_[kOuter / 16];
};

/// kRows x kCols sums, spread over the registers of a warp.
template <int kRows, int kCols>
class WarpProduct {
 public:
  __device__ void Add(const Fragment<kRows>& a, const Fragment<kCols>& b) {
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        Mma(sums_[i][2 * j], a.squares[i], b.squares[j].x, b.squares[j].y);
        Mma(sums_[i][2 * j + 1], a.squares[i], b.squares[j].z, b.squares[j].w);
      }
    }
  }

  /// Calls put(row, column, the sums there and in the next column).
  template <typename Put>
  __device__ void ForEachPair(const Put& put) const {
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
#pragma unroll
      for (int j = 0; j < 2 * kAcross; ++j) {
        const int r = 16 * i + ThisLane() / 4;
        const int c = 8 * j + ThisLane() % 4 * 2;
        put(r, c, float2{sums_[i][j].x, sums_[i][j].y});
        put(r + 8, c, float2{sums_[i][j].z, sums_[i][j].w});
      }
    }
  }

 private:
  static constexpr int kDown = kRows / 16;
  static constexpr int kAcross = kCols / 16;

  __device__ static void Mma(float4& sums, uint4 a, uint32_t b_low, uint32_t b_high) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_low), "r"(b_high));
  }

  float4 sums_[kDown][2 * kAcross] = {};
};

}  // namespace doppio
