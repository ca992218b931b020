// A TDNN's product with its epilogue. It works as product.cu does, with two differences:
//   - the depth runs through all terms in turn, and each term has its own description for the TMA.
//   A
//     time offset only moves the rows that are asked for, and those beyond a factor arrive as
//     zeros;
//   - the epilogue is an op of row blocks, so it can sum the tile's columns for a batch norm.
#include <bit>

#include "cumatrix/cuda/product-pipeline.cuh"
#include "cumatrix/cuda/row-blocks.cuh"
#include "cumatrix/cuda/stamps.cuh"
#include "cumatrix/cuda/turns.cuh"
#include "cumatrix/ops/batch-norm.h"
#include "cumatrix/ops/product-sum.h"

// The kernels are empty for other cards, which leaves their parts unused.
#if defined(__CUDA_ARCH__) && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
#pragma nv_diag_suppress 177
#endif

namespace doppio {
namespace {

static_assert(kWorkers == kStripThreads);

struct Terms : Depth {
  static constexpr int kMost = ProductSumPlan::kMostTerms;
  static constexpr DepthRuns a_runs =
      kAlongRows;  // NOLINT(readability-identifier-naming): hides Depth's

  CUtensorMap a[kMost];
  CUtensorMap b[kMost];
  int first_row[kMost];
  int first_step[kMost + 1];

  __device__ StepSource SourceOf(int step) const {
    int term = 0;
    while (step >= first_step[term + 1]) ++term;
    return {&a[term], &b[term], (step - first_step[term]) * kBox, first_row[term]};
  }
};

/// Brings what the epilogue will load to L2, while the tile is multiplied.
template <typename Tile, typename Op>
__device__ void PrefetchInputs(const BlockOperands& m) {
  const int r = Tile::first_row() + threadIdx.x % kBlockRows;
#pragma unroll
  for (int k = 1; k < Op::kInputs; ++k) {
    const PlacedRows& input = m.inputs[k];
    const int end = input.Covers(r) ? min(Tile::first_col() + Tile::kCols, m.cols) : 0;
    for (int c = Tile::first_col() + threadIdx.x / kBlockRows * kStripCols; c < end;
         c += kWorkers / kBlockRows * kStripCols) {
      asm volatile(
          "prefetch.global.L2 [%0];" ::"l"(&input.matrix.rounded()(r - input.first_row, c)));
    }
  }
}

/// `rows` has this block's sums, and the other blocks of the cluster have theirs at that place.
template <typename Tile, typename Op>
__device__ void RunEpilogue(const Terms& terms, const Op& op, const BlockOperands& m,
                            typename Tile::Row* rows) {
  using Worker = StripWorker<Op, StripKind::kPacked, /*kGiven=*/1>;
  __shared__ __align__(16) StripSums parts[Op::kSums > 0 ? Tile::kCols / kStripCols : 1];
  const int begin = Tile::first_row() + terms.Share(Tile::kRows);
  const int end = min(Tile::first_row() + terms.Share(Tile::kRows, 1), m.rows);
#pragma unroll 1
  for (int col = 0; col < Tile::kCols && Tile::first_col() + col < m.cols; col += kStripCols) {
    Worker worker(op, m, begin, end, Tile::first_col() + col);
    worker.Run([&](int r) {
      auto* own =
          reinterpret_cast<FourFloats*>(&rows[r - Tile::first_row()][col + Worker::my_col()]);
      FourFloats sums = *own;
      if constexpr (Op::kSums == 0) {
        for (unsigned other = 1; other < gridDim.z; ++other) {
          const FourFloats part =
              *static_cast<FourFloats*>(__cluster_map_shared_rank(own, blockIdx.z ^ other));
#pragma unroll
          for (int i = 0; i < 4; ++i) sums[i] += part[i];
        }
      }
      return sums;
    });
    if constexpr (Op::kSums > 0)
      worker.WriteSums(blockIdx.y, parts[col / kStripCols], [] { SyncWorkers(); });
  }
}

// The grid is the tiles across, by the tiles down, by the splits of the depth.
template <typename Tile, typename Op>
__global__ void __launch_bounds__(kWorkers + kWarpSize, Tile::kCols == 128 ? 2 : 1)
    ProductSumKernel(Stamps stamps, const __grid_constant__ Terms terms,
                     const __grid_constant__ Op op, const __grid_constant__ BlockOperands m) {
#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
  const Stamper stamper(stamps);
  extern __shared__ __align__(1024) std::byte memory[];
  __shared__ typename Pipeline<Tile, Terms>::Barriers barriers;
  auto* rows = reinterpret_cast<typename Tile::Row*>(memory);
  Pipeline<Tile, Terms> pipeline(terms, reinterpret_cast<typename Tile::Stage*>(memory), barriers);
  const bool is_worker = threadIdx.x < kWorkers;
  WaitForLastKernel();
  if (is_worker) {
    PrefetchInputs<Tile, Op>(m);
    pipeline.Multiply(rows);
  } else if (threadIdx.x == kWorkers) {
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

Terms Describe(const ProductSum& sum, const ProductSumPlan& plan) {
  Terms terms{};
  int k = 0;
  for (const ProductTerm& term : sum.terms) {
    terms.a[k] = DescribeForCopies(term.a);
    terms.b[k] = DescribeForCopies(term.b);
    terms.first_row[k] = term.first_row;
    terms.steps += CeilDiv(term.a.cols(), kBox);
    terms.first_step[++k] = terms.steps;
  }
  terms.b_runs = sum.terms.front().b.is_transposed() ? kAlongRows : kAcrossRows;
  terms.split_bits = std::countr_zero(static_cast<unsigned>(plan.splits));
  terms.stages = plan.stages;
  return terms;
}

}  // namespace

template <typename Then>
void FusedProductSum<Then>::RunCuda(CudaStream& stream) const {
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
                Describe(sum, plan), then, then.operands());
}

template void FusedProductSum<AddPlaced>::RunCuda(CudaStream&) const;
template void FusedProductSum<SumMoments>::RunCuda(CudaStream&) const;
template void FusedProductSum<SumNormDiffs>::RunCuda(CudaStream&) const;

}  // namespace doppio
