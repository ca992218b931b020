// A TDNN's product with its epilogue, where the depth is great, as on the way down to a bottleneck.
// It works as product.cu does, but its depth runs through several terms, and its epilogue is an op
// of row blocks.
#include "cumatrix/cuda/product-terms.cuh"
#include "cumatrix/cuda/stamps.cuh"
#include "cumatrix/cuda/turns.cuh"
#include "cumatrix/ops/batch-norm.h"

// The kernels are empty for other cards, which leaves their parts unused.
#if defined(__CUDA_ARCH__) && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
#pragma nv_diag_suppress 177
#endif

namespace doppio {
namespace {

/// `rows` has this block's sums, and the other blocks of the cluster have theirs at that place. The
/// warps take the patches of this block's share of the rows in turn.
template <typename Tile, typename Op>
__device__ void RunEpilogue(const Terms& terms, const Op& op, const BlockOperands& m,
                            typename Tile::Row* rows) {
  using Worker = PatchWorker<Op, PatchKind::kPacked, /*kGiven=*/1>;
  __shared__ WarpSums<> parts[Op::kSums > 0 ? Tile::kCols / kPatchCols : 1];
  const int down = kBlockWarps >> terms.split_bits;
#pragma unroll 1
  for (int patch = threadIdx.x / kWarpSize; patch < down * Tile::kCols / kPatchCols;
       patch += kBlockWarps) {
    const int row = terms.Share(Tile::kRows) + patch % down * kPatchRows;
    const int col = patch / down * kPatchCols;
    if (Tile::first_col() + col >= m.cols) return;
    Worker worker(op, m, Tile::first_col() + col);
    worker.Load(Tile::first_row() + row);
    typename Worker::Given sums = {};
#pragma unroll 1
    for (unsigned other = 0; other < gridDim.z; ++other) {
      const auto* part = other == 0 ? rows
                                    : static_cast<typename Tile::Row*>(
                                          __cluster_map_shared_rank(rows, blockIdx.z ^ other));
#pragma unroll
      for (int i = 0; i < Worker::kRows; ++i) {
        const auto four = reinterpret_cast<const FourFloats&>(
            part[row + Worker::my_row(i)][col + Worker::my_col()]);
#pragma unroll
        for (int j = 0; j < 4; ++j) sums[i][j] += four[j];
      }
    }
    worker.Map(sums, Worker::RealRows(m, Tile::first_row() + row));
    if constexpr (Op::kSums > 0)
      worker.WriteSums(blockIdx.y, parts[col / kPatchCols], [] { SyncWorkers(); });
  }
}

// The grid is the tiles across, by the tiles down, by the splits of the depth.
template <typename Tile, typename Op>
__global__ void __launch_bounds__(kWorkers + kWarpSize,
                                  Tile::kCols == 128 && Op::kSums == 0 ? 2 : 1)
    ProductSumKernel(Stamps stamps, const __grid_constant__ Terms terms,
                     const __grid_constant__ Op op, const __grid_constant__ BlockOperands m) {
#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
  const Stamper stamper(stamps);
  extern __shared__ __align__(1024) std::byte memory[];
  __shared__ typename Pipeline<Tile, Terms>::Barriers barriers;
  auto* rows = reinterpret_cast<typename Tile::Row*>(memory);
  Pipeline<Tile, Terms> pipeline(terms, reinterpret_cast<typename Tile::Stage*>(memory), barriers);
  const bool is_worker = ThisWarp() < kFeederWarp;
  WaitForLastKernel();
  if (is_worker) {
    pipeline.Multiply(rows);
  } else if (IsElected()) {
    pipeline.Feed();
  }
  __syncwarp();
  __syncthreads();
  if (gridDim.z > 1) SyncCluster();
  LetNextKernelStart();
  if (is_worker) RunEpilogue<Tile>(terms, op, m, rows);
  if (gridDim.z > 1) SyncCluster();  // the others may still be reading this block's sums
#else
  __trap();  // PlanProductSum refuses these cards
#endif
}

}  // namespace

template <typename Then>
void FusedProductSum<Then>::RunCuda(CudaStream& stream) const {
  const Terms terms = Terms::Of(sum, plan);
  if (plan.is_shallow) return LaunchShallow(stream, terms, then);
  const ProductTile tile{kBlockRows, plan.tile_cols};
  const auto kernel = tile.cols == 128 ? ProductSumKernel<Tile<kBlockRows, 128>, Then>
                                       : ProductSumKernel<Tile<kBlockRows, 192>, Then>;
  const dim3 grid(CeilDiv(sum.cols, tile.cols), CeilDiv(sum.rows, tile.rows), plan.splits);
  stream.Launch(kernel,
                LaunchShape{.grid = grid,
                            .block = kWorkers + kWarpSize,
                            .shared_bytes = tile.SharedBytes(plan.stages),
                            .cluster_depth = plan.splits,
                            .start = Start::kEarly},
                terms, then, then.operands());
}

template void FusedProductSum<AddPlaced>::RunCuda(CudaStream&) const;
template void FusedProductSum<SumMoments>::RunCuda(CudaStream&) const;
template void FusedProductSum<SumNormDiffs>::RunCuda(CudaStream&) const;

}  // namespace doppio
