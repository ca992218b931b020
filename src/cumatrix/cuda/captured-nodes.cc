#include "cumatrix/cuda/captured-nodes.h"

#include <cuda.h>

#include <algorithm>
#include <optional>
#include <string_view>

#include "cumatrix/cuda/cuda-check.h"
#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/nvtx-range.h"

namespace doppio {
namespace {

constexpr std::string_view kDoing = "describing a graph";

/// The driver's library is not linked, so that the programs start where there is none.
template <typename Function>
Function* FromDriver(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  CheckCuda(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault), kDoing);
#else
  CheckCuda(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault), kDoing);
#endif
  Require(function != nullptr, "the GPU's driver lacks {}", name);
  return reinterpret_cast<Function*>(function);
}

/// One of the nodes that `node` follows, or null. Since CUDA 12.3 an edge may allow an early start,
/// and then the caller has to take its description too.
cudaGraphNode_t NodeBefore(cudaGraphNode_t node) {
  cudaGraphNode_t before = nullptr;
  size_t count = 1;
#if CUDART_VERSION >= 13000
  cudaGraphEdgeData edge{};
  CheckCuda(cudaGraphNodeGetDependencies(node, &before, &edge, &count), kDoing);
#elif CUDART_VERSION >= 12030
  cudaGraphEdgeData edge{};
  CheckCuda(cudaGraphNodeGetDependencies_v2(node, &before, &edge, &count), kDoing);
#else
  CheckCuda(cudaGraphNodeGetDependencies(node, &before, &count), kDoing);
#endif
  return count > 0 ? before : nullptr;
}

/// Nothing for a kernel of one thread. The runtime knows only our own kernels, so this asks the
/// driver.
std::optional<Footprint> FootprintOf(cudaGraphNode_t node) {
  static auto* const get_launch =
      FromDriver<decltype(cuGraphKernelNodeGetParams)>("cuGraphKernelNodeGetParams");
  static auto* const get_occupancy =
      FromDriver<decltype(cuOccupancyMaxActiveBlocksPerMultiprocessor)>(
          "cuOccupancyMaxActiveBlocksPerMultiprocessor");
  cudaGraphNodeType type{};
  CheckCuda(cudaGraphNodeGetType(node, &type), kDoing);
  CUDA_KERNEL_NODE_PARAMS launch{};
  if (type != cudaGraphNodeTypeKernel || get_launch(node, &launch) != CUDA_SUCCESS)
    return Footprint();
  const int blocks = static_cast<int>(launch.gridDimX * launch.gridDimY * launch.gridDimZ);
  const int threads = static_cast<int>(launch.blockDimX * launch.blockDimY * launch.blockDimZ);
  if (blocks == 1 && threads == 1) return std::nullopt;
  CUfunction kernel =
      launch.func != nullptr ? launch.func : reinterpret_cast<CUfunction>(launch.kern);
  int resident = 0;
  if (get_occupancy(&resident, kernel, threads, launch.sharedMemBytes) != CUDA_SUCCESS)
    return Footprint();
  return Footprint{blocks, std::max(resident, 1)};
}

struct Capture {
  cudaGraph_t graph = nullptr;
  std::vector<cudaGraphNode_t> last;
};

Capture CaptureOf(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  const cudaGraphNode_t* nodes = nullptr;
  size_t count = 0;
#if CUDART_VERSION >= 13000
  const cudaGraphEdgeData* edges = nullptr;
  CheckCuda(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &nodes, &edges, &count),
            kDoing);
#else
  CheckCuda(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &nodes, &count), kDoing);
#endif
  if (status != cudaStreamCaptureStatusActive) return {};
  return {graph, std::vector(nodes, nodes + count)};
}

}  // namespace

std::vector<cudaGraphNode_t> CapturedLast(cudaStream_t stream) { return CaptureOf(stream).last; }

std::vector<CapturedNode> CapturedSince(cudaStream_t stream,
                                        std::span<const cudaGraphNode_t> before) {
  const std::vector<cudaGraphNode_t> last = CapturedLast(stream);
  std::vector<CapturedNode> nodes;
  cudaGraphNode_t node = last.empty() ? nullptr : last.front();
  for (; node != nullptr && std::ranges::count(before, node) == 0; node = NodeBefore(node)) {
    if (const std::optional<Footprint> footprint = FootprintOf(node))
      nodes.push_back({node, *footprint});
  }
  // NCCL's nodes also follow some of its own, which may lead past the op's beginning.
  if (node == nullptr && !before.empty()) return {};
  std::ranges::reverse(nodes);
  return nodes;
}

void StampBetween(cudaStream_t stream, cudaGraphNode_t earlier, cudaGraphNode_t later,
                  uint64_t* stamp) {
  constexpr std::string_view kStamping = "adding a time stamp to a graph";
  const NvtxRange range("stamp");
  cudaGraph_t graph = CaptureOf(stream).graph;
  Stamps stamps{.begin = stamp};
  void* arguments = &stamps;
  cudaKernelNodeParams launch{};
  launch.func = StampKernelHandle();
  launch.gridDim = launch.blockDim = dim3(1);
  launch.kernelParams = &arguments;
  cudaGraphNode_t node = nullptr;
  CheckCuda(cudaGraphAddKernelNode(&node, graph, &earlier, 1, &launch), kStamping);

  // It goes before the blocks that other streams have waiting.
  cudaKernelNodeAttrValue top{};
  top.priority = TopPriority();
  CheckCuda(cudaGraphKernelNodeSetAttribute(node, cudaKernelNodeAttributePriority, &top),
            kStamping);
#if CUDART_VERSION >= 13000
  CheckCuda(cudaGraphAddDependencies(graph, &node, &later, nullptr, 1), kStamping);
#else
  CheckCuda(cudaGraphAddDependencies(graph, &node, &later, 1), kStamping);
#endif
}

}  // namespace doppio
