// What the parts of a persistent LSTM kernel (lstm-sequence.cu) agree on.
#pragma once

#include <type_traits>

#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/ops/lstm-sequence.h"

namespace doppio {

/// The streams that a block is working on.
struct StreamTile {
  int index;  // among all tiles of the direction
  int first;
  int count;
};

/// A thread has one cell of the block's, for the streams of one slot.
template <int kTiling>
struct BlockLayout {
  static constexpr int kThreads = LstmTiling::kThreads;
  static constexpr int kWarps = kThreads / kWarpSize;
  static constexpr int kCells = kLstmTilings[kTiling].block_cells;
  static constexpr int kWidth = kLstmTilings[kTiling].width;
  static constexpr int kSlots = kLstmTilings[kTiling].slots();
  static constexpr int kStreams = kLstmTilings[kTiling].most_tile_streams();
  static constexpr bool kIsAlone = kLstmTilings[kTiling].is_alone();
  static constexpr bool kProjects = kLstmTilings[kTiling].projects;

  __device__ static unsigned warp() { return threadIdx.x / kWarpSize; }
  __device__ static unsigned lane() { return threadIdx.x % kWarpSize; }
  __device__ static unsigned slot() { return threadIdx.x / kCells; }
  __device__ static unsigned own_cell() { return threadIdx.x % kCells; }
  /// In the layer.
  __device__ static unsigned first_cell() { return blockIdx.x * kCells; }
  __device__ static unsigned cell() { return first_cell() + own_cell(); }
};

/// Calls `launch` with the plan's tiling as a std::integral_constant, which can choose a kernel.
template <int kTiling = 0, typename Launch>
void WithTiling(const LstmPlan& plan, const Launch& launch) {
  Require(plan.groups > 0, "a GPU needs a plan for the LSTM");
  if (plan.tiling == kTiling) {
    launch(std::integral_constant<int, kTiling>());
  } else if constexpr (kTiling + 1 < std::ssize(kLstmTilings)) {
    WithTiling<kTiling + 1>(plan, launch);
  } else {
    Fail("there is no LSTM tiling {}", plan.tiling);
  }
}

}  // namespace doppio
