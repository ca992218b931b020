// Hopper's tensor-core instruction (wgmma), by which four warps multiply straight from shared
// memory while they go on to their next instructions.
#pragma once

#include <cstdint>

#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/cuda/tile-copy.cuh"

namespace doppio {

inline constexpr int kWarpgroupThreads = 4 * kWarpSize;

/// kBox x kCols sums, spread over the registers of a warpgroup.
template <int kCols>
class WarpgroupSums {
 public:
  /// Starts adding the product of one box of a and kCols / kBox boxes of b, as CopyBox left them.
  template <DepthRuns kA, DepthRuns kB>
  __device__ void StartAdding(const void* a, const void* b) {
    const uint32_t left = Describe<kA>(a);
    const uint32_t right = Describe<kB>(b);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int depth = 0; depth < kBox; depth += 16) {
      Add<kA, kB, 0>(left + Offset(kA, depth), right + Offset(kB, depth));
      if constexpr (kCols > kWidth) {
        constexpr int kToSecondHalf = kWidth / kBox * kBoxBytes / 16;
        Add<kA, kB, kWidth / 2>(left + Offset(kA, depth),
                                right + kToSecondHalf + Offset(kB, depth));
      }
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  /// Until no more than kRunning of this warp's StartAdding() calls are still at work.
  template <int kRunning>
  __device__ void Wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kRunning) : "memory");
    // The compiler doesn't know that the sums change until here.
#pragma unroll
    for (int i = 0; i < kCols / 2; ++i)
      asm volatile("" : "+f"(sums_[i])::"memory");  // NOLINT(modernize-loop-convert): unrolls
  }

  __device__ void Clear() {
#pragma unroll
    for (int i = 0; i < kCols / 2; ++i) sums_[i] = 0;  // NOLINT(modernize-loop-convert): unrolls
  }

  /// After Wait<0>(). A warp has 16 rows, in blocks of 8 x 8 with two neighbours for each lane.
  /// Calls put(row among those, column, the two sums) for the columns from kFirst up to kEnd.
  template <int kFirst = 0, int kEnd = kCols, typename Put>
  __device__ void ForEachPair(const Put& put) const {
    const int lane = threadIdx.x % kWarpSize;
#pragma unroll
    for (int block = kFirst / 4; block < kEnd / 4; ++block)
      put(lane / 4 + block % 2 * 8, block / 2 * 8 + lane % 4 * 2,
          float2{sums_[2 * block], sums_[2 * block + 1]});
  }

  template <int kPitch>
  __device__ void Store(float (*rows)[kPitch]) const {
    const int top = threadIdx.x % kWarpgroupThreads / kWarpSize * 16;
    ForEachPair(
        [&](int r, int c, float2 pair) { reinterpret_cast<float2&>(rows[top + r][c]) = pair; });
  }

 private:
  static constexpr int kWidth = kCols > 192 ? kCols / 2 : kCols;  // of one instruction

  /// Where the instruction finds a box: the half of its description that varies. The fields count
  /// 16 bytes.
  template <DepthRuns kRuns>
  __device__ static uint32_t Describe(const void* box) {
    constexpr uint32_t kToNextBox = kRuns == kAcrossRows ? kBoxBytes / 16 : 1;
    const uint32_t start = SharedAddress(box) & 0x3ffff;  // the upper bits tell a cluster's blocks
    return start / 16 | kToNextBox << 16;
  }
  __device__ static uint64_t Complete(uint32_t description) {
    constexpr uint64_t kToNextEightRows = 8 * kBox * sizeof(Bf16) / 16;
    constexpr uint64_t kSwizzled128 = 1;
    return description | kToNextEightRows << 32 | kSwizzled128 << 62;
  }
  __device__ static constexpr uint32_t Offset(DepthRuns runs, int depth) {
    return depth * (runs == kAlongRows ? 1 : kBox) * sizeof(Bf16) / 16;
  }

#define DOPPIO_EIGHT_SUMS(i)                                                    \
  "+f"(sums[i]), "+f"(sums[(i) + 1]), "+f"(sums[(i) + 2]), "+f"(sums[(i) + 3]), \
      "+f"(sums[(i) + 4]), "+f"(sums[(i) + 5]), "+f"(sums[(i) + 6]), "+f"(sums[(i) + 7])

  template <DepthRuns kA, DepthRuns kB, int kFirstSum>
  __device__ void Add(uint32_t left, uint32_t right) {
    static_assert(kWidth == 64 || kWidth == 128 || kWidth == 192);
    const uint64_t a = Complete(left);
    const uint64_t b = Complete(right);
    float* sums = sums_ + kFirstSum;
    if constexpr (kWidth == 64) {
      asm volatile(
          "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {"
          "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
          "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
          "}, %32, %33, 1, 1, 1, %34, %35;"
          : DOPPIO_EIGHT_SUMS(0), DOPPIO_EIGHT_SUMS(8), DOPPIO_EIGHT_SUMS(16), DOPPIO_EIGHT_SUMS(24)
          : "l"(a), "l"(b), "n"(int{kA}), "n"(int{kB}));
    } else if constexpr (kWidth == 128) {
      asm volatile(
          "wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {"
          "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
          "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
          "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
          "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
          "}, %64, %65, 1, 1, 1, %66, %67;"
          : DOPPIO_EIGHT_SUMS(0), DOPPIO_EIGHT_SUMS(8), DOPPIO_EIGHT_SUMS(16),
            DOPPIO_EIGHT_SUMS(24), DOPPIO_EIGHT_SUMS(32), DOPPIO_EIGHT_SUMS(40),
            DOPPIO_EIGHT_SUMS(48), DOPPIO_EIGHT_SUMS(56)
          : "l"(a), "l"(b), "n"(int{kA}), "n"(int{kB}));
    } else {
      asm volatile(
          "wgmma.mma_async.sync.aligned.m64n192k16.f32.bf16.bf16 {"
          "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
          "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
          "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
          "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "
          "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "
          "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
          "}, %96, %97, 1, 1, 1, %98, %99;"
          : DOPPIO_EIGHT_SUMS(0), DOPPIO_EIGHT_SUMS(8), DOPPIO_EIGHT_SUMS(16),
            DOPPIO_EIGHT_SUMS(24), DOPPIO_EIGHT_SUMS(32), DOPPIO_EIGHT_SUMS(40),
            DOPPIO_EIGHT_SUMS(48), DOPPIO_EIGHT_SUMS(56), DOPPIO_EIGHT_SUMS(64),
            DOPPIO_EIGHT_SUMS(72), DOPPIO_EIGHT_SUMS(80), DOPPIO_EIGHT_SUMS(88)
          : "l"(a), "l"(b), "n"(int{kA}), "n"(int{kB}));
    }
  }

#undef DOPPIO_EIGHT_SUMS

  float sums_[kCols / 2] = {};
};

}  // namespace doppio
