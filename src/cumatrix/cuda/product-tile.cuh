// What the kernels of our products agree on, whichever card they are compiled for.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/ops/product-plan.h"

// A kernel is empty on the cards that have no use for it, which leaves its parts unused.
#ifdef __CUDA_ARCH__
#pragma nv_diag_suppress 177
#endif

namespace doppio {

/// The instructions that the code is being compiled for. The host asks its GpuLimits instead.
enum class TensorCores { kNone, kOfWarps, kOfWarpgroups };

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
inline constexpr TensorCores kTensorCores = TensorCores::kOfWarpgroups;
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
inline constexpr TensorCores kTensorCores = TensorCores::kOfWarps;
#else
inline constexpr TensorCores kTensorCores = TensorCores::kNone;
#endif
inline constexpr bool kHasWarpgroups = kTensorCores == TensorCores::kOfWarpgroups;

/// The threads of a block that multiply. On Hopper one more warp feeds them.
inline constexpr int kWorkers = 8 * kWarpSize;
constexpr int ProductThreads(bool has_warpgroups) {
  return kWorkers + (has_warpgroups ? kWarpSize : 0);
}

// Those that don't multiply take part too, or compute-sanitizer takes their reads for races.
__device__ inline void SyncWorkers() { asm volatile("bar.sync 1, %0;" ::"n"(kWorkers) : "memory"); }

__device__ inline uint32_t SharedAddress(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Which way the depth of a product runs through a factor's stored rows.
enum DepthRuns : int { kAlongRows = 0, kAcrossRows = 1 };

/// How a product's depth is run through, a box at a time.
struct Depth {
  DepthRuns a_runs;
  DepthRuns b_runs;
  int steps;       // of kBox
  int split_bits;  // the logarithm of the blocks that share them, which spares divisions
  int stages;

  /// Where this block's share of `count` things begins; the next block's is `later` = 1.
  __device__ int Share(int count, int later = 0) const {
    return count * (blockIdx.z + later) >> split_bits;
  }
};

/// Where a kernel finds a factor as it is stored.
union Source {
  Source() : map() {}

  CUtensorMap map;                     // on Hopper
  BasicMatrixView<const Bf16> matrix;  // elsewhere
};

/// The part of a factor that one step of a tile needs. `outer` counts a's rows, or b's columns.
struct Slab {
  const Source& source;
  int outer;
  int depth;
};

struct Slabs {
  Slab a;
  Slab b;
  int end;  // up to this step, each one's slabs lie kBox deeper than the last's
};

template <int kTileRows, int kTileCols>
struct Tile {
  static constexpr int kRows = kTileRows;
  static constexpr int kCols = kTileCols;

  struct Stage {
    std::byte a[CeilDiv(kRows, kBox)][kBoxBytes];
    std::byte b[CeilDiv(kCols, kBox)][kBoxBytes];
  };
  using Row = float[ProductTile{kRows, kCols}.Pitch()];

  __device__ static int first_row() { return blockIdx.y * kRows; }
  __device__ static int first_col() { return blockIdx.x * kCols; }
};

}  // namespace doppio
