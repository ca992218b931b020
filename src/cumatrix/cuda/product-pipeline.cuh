// How a block of our products (product.cu, product-sum.cu) gets from the factors to a tile of sums,
// with the pipeline that its card has. The epilogues are the same on all cards.
#pragma once

#include <span>

#include "cumatrix/cuda/turns.cuh"
#include "cumatrix/cuda/warp-pipeline.cuh"
#include "cumatrix/cuda/warpgroup-pipeline.cuh"

namespace doppio {

inline Source SourceOf(const GpuLimits& limits, const Factor& factor) {
  Source source;
  if (limits.has_warpgroups) {
    source.map = DescribeForCopies(factor);
  } else {
    source.matrix = factor.stored<Bf16>();
  }
  return source;
}

/// Brings this block's share of the bytes to L2. On Hopper it is for one thread, and elsewhere for
/// all.
__device__ inline void PrefetchShareOf(std::span<const std::byte> bytes) {
  constexpr int kLine = 128;
  const int size = static_cast<int>(bytes.size());
  if (size == 0) return;
  const int share = (size / (gridDim.x * gridDim.y * gridDim.z) / kLine + 1) * kLine;
  const int first = ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * share;
  if constexpr (kHasWarpgroups) {
    if (first < size) PrefetchBytes(&bytes[first], min(share, size - first));
  } else {
#pragma unroll 1
    for (int at = first + threadIdx.x * kLine; at < min(first + share, size);
         at += kWorkers * kLine)
      PrefetchLine(&bytes[at]);
  }
}

/// The blocks that split a tile's depth. Only Hopper has clusters.
__device__ inline unsigned Splits() { return kHasWarpgroups ? gridDim.z : 1; }

/// What lies at `own`'s place in the shared memory of one of the other blocks, counted from 1.
template <typename T>
__device__ T* InOtherSplit([[maybe_unused]] T* own, [[maybe_unused]] unsigned other) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  return static_cast<T*>(__cluster_map_shared_rank(own, blockIdx.z ^ other));
#else
  return nullptr;
#endif
}

/// Makes this block's sums in `memory`, and gives them to epilogue.Finish(). The epilogue's other
/// functions let it start its own loads early. `next` is worth bringing to L2 for a later kernel.
template <typename Tile, typename P, typename Epilogue>
__device__ void MakeTile(const P& product, Epilogue& epilogue, std::byte* memory,
                         std::span<const std::byte> next = {}) {
  auto* rows = reinterpret_cast<typename Tile::Row*>(memory);
  const auto work = [&](const auto& multiply) {
    epilogue.Prefetch();
    WaitForLastKernel();
    epilogue.LoadBefore();
    multiply();
    epilogue.LoadAfter();
  };
  bool is_worker = true;
  if constexpr (kHasWarpgroups) {
    __shared__ StageBarriers barriers;
    WarpgroupPipeline<Tile, P> pipeline(product, memory, barriers);
    is_worker = ThisWarp() < kFeederWarp;
    if (is_worker) {
      work([&] { pipeline.Multiply(rows); });
    } else if (IsElected()) {
      WaitForLastKernel();
      pipeline.Feed();
      PrefetchShareOf(next);
    }
    __syncwarp();
  } else {
    work([&] { WarpPipeline<Tile, P>(product, memory).Multiply(); });
    PrefetchShareOf(next);
  }
  __syncthreads();
  if (Splits() > 1) SyncCluster();
  LetNextKernelStart();  // any sooner, its blocks would keep those of other streams waiting
  if (is_worker) epilogue.Finish(rows);
  if (Splits() > 1) SyncCluster();  // the others may still be reading this block's sums
}

}  // namespace doppio
