// Looks into a graph that is being captured, which is the only way to learn of cuBLAS's kernels.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <span>
#include <vector>

#include "profile/stamped-op.h"

namespace doppio {

/// A kernel, a copy or a fill.
struct CapturedNode {
  cudaGraphNode_t handle;
  Footprint footprint;
};

/// The nodes that the next work of a capturing stream will follow. Other streams have none.
std::vector<cudaGraphNode_t> CapturedLast(cudaStream_t stream);

/// What `stream` has captured since CapturedLast() gave `before`, in order. Kernels of one thread,
/// such as stamps, are left out.
std::vector<CapturedNode> CapturedSince(cudaStream_t stream,
                                        std::span<const cudaGraphNode_t> before);

/// Puts a kernel between two nodes of `stream`'s capture, which writes the time to `stamp`.
void StampBetween(cudaStream_t stream, cudaGraphNode_t earlier, cudaGraphNode_t later,
                  uint64_t* stamp);

/// That kernel, for CUDA's calls. It is in stamps.cu.
void* StampKernelHandle();

}  // namespace doppio
