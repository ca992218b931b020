// A TDNN's product with its epilogue. It works as product.cu does, but its depth runs through
// several terms, and its epilogue is an op of row blocks. For a small depth Hopper has
// product-shallow.cu instead.
#include "cumatrix/cuda/product-terms.cuh"
#include "cumatrix/cuda/stamps.cuh"
#include "cumatrix/ops/batch-norm.h"

namespace doppio {
namespace {

/// The warps take the patches of this block's share of the rows in turn.
template <typename Tile, typename Op>
struct PatchEpilogue {
  using Worker = PatchWorker<Op, PatchKind::kPacked, /*kGiven=*/1>;
  static constexpr int kAcross = CeilDiv(Tile::kCols, kPatchCols);

  const Terms& terms;
  const Op& op;
  const BlockOperands& m;

  // Its inputs would take the registers of the sums.
  __device__ void Prefetch() const {}
  __device__ void LoadBefore() const {}
  __device__ void LoadAfter() const {}

  /// `rows` has this block's sums, and the other blocks of the cluster have theirs at that place.
  __device__ void Finish(typename Tile::Row* rows) const {
    __shared__ WarpSums<> parts[Op::kSums > 0 ? kAcross : 1];
    const int down = Tile::kRows / kPatchRows >> terms.split_bits;
#pragma unroll 1
    for (int patch = threadIdx.x / kWarpSize; patch < down * kAcross; patch += kBlockWarps) {
      const int row = terms.Share(Tile::kRows) + patch % down * kPatchRows;
      const int col = patch / down * kPatchCols;
      if (Tile::first_col() + col >= m.cols) return;
      Worker worker(op, m, Tile::first_col() + col);
      worker.Load(Tile::first_row() + row);
      typename Worker::Given sums = {};
#pragma unroll 1
      for (unsigned other = 0; other < Splits(); ++other) {
        const auto* part = other == 0 ? rows : InOtherSplit(rows, other);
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
};

/// Whether PlanProductSum() may choose this tile. The other kernels are left empty.
template <typename Op>
constexpr bool IsPlanned(ProductTile tile) {
  if (kHasWarpgroups) return tile.rows == kBlockRows && tile.cols >= 128;
  return kTensorCores == TensorCores::kOfWarps && tile.cols <= 128 &&
         (Op::kSums == 0 || (tile.rows == kBlockRows && tile.cols == 128));
}

// The grid is the tiles across, by the tiles down, by the splits of the depth.
template <int kRows, int kCols, typename Op>
__global__ void __launch_bounds__(ProductThreads(kHasWarpgroups),
                                  !kHasWarpgroups || (kCols == 128 && Op::kSums == 0) ? 2 : 1)
    ProductSumKernel(Stamps stamps, const __grid_constant__ Terms terms,
                     const __grid_constant__ Op op, const __grid_constant__ BlockOperands m) {
  if constexpr (IsPlanned<Op>({kRows, kCols})) {
    const Stamper stamper(stamps);
    extern __shared__ __align__(1024) std::byte memory[];
    const PatchEpilogue<Tile<kRows, kCols>, Op> epilogue{terms, op, m};
    MakeTile<Tile<kRows, kCols>>(terms, epilogue, memory);
  } else {
    __trap();
  }
}

template <int kRows, typename Op>
auto KernelFor(int cols) {
  return cols == 96    ? ProductSumKernel<kRows, 96, Op>
         : cols == 128 ? ProductSumKernel<kRows, 128, Op>
                       : ProductSumKernel<kRows, 192, Op>;
}

}  // namespace

template <typename Then>
void FusedProductSum<Then>::RunCuda(CudaStream& stream) const {
  const Terms terms = Terms::Of(stream.limits(), sum, plan);
  if (plan.is_shallow) return LaunchShallow(stream, terms, then);
  const ProductTile tile = plan.tile;
  const auto kernel = tile.rows == kBlockRows ? KernelFor<kBlockRows, Then>(tile.cols)
                                              : KernelFor<kBlockRows / 2, Then>(tile.cols);
  const dim3 grid(CeilDiv(sum.cols, tile.cols), CeilDiv(sum.rows, tile.rows), plan.splits);
  stream.Launch(kernel,
                LaunchShape{.grid = grid,
                            .block = ProductThreads(stream.limits().has_warpgroups),
                            .shared_bytes = tile.SharedBytes(plan.stages),
                            .cluster_depth = plan.splits,
                            .start = Start::kEarly},
                terms, then, then.operands());
}

template void FusedProductSum<AddPlaced>::RunCuda(CudaStream&) const;
template void FusedProductSum<SumMoments>::RunCuda(CudaStream&) const;
template void FusedProductSum<SumNormDiffs>::RunCuda(CudaStream&) const;

}  // namespace doppio
