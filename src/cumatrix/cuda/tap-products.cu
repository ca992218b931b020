// On Hopper, a block takes 128 columns of the wide factor, and all columns of all taps. So the wide
// one is read once. The result is small and the depth, a batch's rows, is great: the blocks of a
// cluster split it, and add their sums up through shared memory in a fixed order.
#include <bit>

#include "cumatrix/cuda/fours.cuh"
#include "cumatrix/cuda/stamps.cuh"
#include "cumatrix/cuda/tap-parts.h"
#include "cumatrix/cuda/turns.cuh"
#include "cumatrix/cuda/warpgroup-pipeline.cuh"
#include "cumatrix/ops/tap-products.h"

namespace doppio {
namespace {

constexpr int kWideCols = 2 * kBox;
constexpr int kThreads = kWorkers + kWarpgroupThreads;

struct Taps : Depth {
  // NOLINTBEGIN(readability-identifier-naming): they hide Depth's
  static constexpr DepthRuns a_runs = kAcrossRows;
  static constexpr DepthRuns b_runs = kAcrossRows;
  // NOLINTEND(readability-identifier-naming)

  /// Where kBox of the tile's columns come from. A spare box points past the end of the last tap,
  /// so it arrives as zeros.
  struct Box {
    int tap;
    int first_row;  // of a, beside which the tap's first lies
    int col;
  };

  CUtensorMap a;
  CUtensorMap b[TapProducts::kMostBoxes];
  MatrixView c[TapProducts::kMostBoxes];
  Box boxes[TapProducts::kMostBoxes];
  int a_cols;
  int b_cols;
  bool transposes;

  __device__ void PrefetchDescriptions() const {
    PrefetchDescription(a);
    PrefetchDescription(b[0]);
  }
  template <typename Tile>
  __device__ void Fetch(int step, typename Tile::Stage& stage, Barrier& filled) const {
    CopyBoxes(a, a_runs, Tile::first_row(), step * kBox, stage.a, filled);
#pragma unroll
    for (int i = 0; i < Tile::kCols / kBox; ++i)
      CopyBox(b[boxes[i].tap], step * kBox - boxes[i].first_row, boxes[i].col, stage.b[i], filled);
  }
};

/// Each block of the cluster adds up its share of the rows. A warp takes 8 rows by 16 columns at a
/// time, so that its stores fill whole sectors whichever way c lies.
template <typename Tile>
__device__ void StoreSums(const Taps& taps, typename Tile::Row* rows) {
  constexpr int kBoxes = Tile::kCols / kBox;
  const int warp = threadIdx.x / kWarpSize;
  const int lane = threadIdx.x % kWarpSize;
  const int col = warp % 4 * 16 + lane % 4 * 4;  // in each box
#pragma unroll 1
  for (int r = taps.Share(Tile::kRows) + warp / 4 * 8 + lane / 4; r < taps.Share(Tile::kRows, 1);
       r += 16) {
    FourFloats sums[kBoxes] = {};
#pragma unroll 2
    for (unsigned block = 0; block < gridDim.z; ++block) {
      const auto* part =
          static_cast<const FourFloats*>(__cluster_map_shared_rank(&rows[r][col], block));
#pragma unroll
      for (int i = 0; i < kBoxes; ++i) {
        const FourFloats terms = part[i * kBox / 4];
#pragma unroll
        for (int j = 0; j < 4; ++j) sums[i][j] += terms[j];
      }
    }
    const int wide = Tile::first_row() + r;
    if (wide >= taps.a_cols) return;
#pragma unroll
    for (int i = 0; i < kBoxes; ++i) {
      const MatrixView c = taps.c[taps.boxes[i].tap];
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const int narrow = taps.boxes[i].col + col + j;
        if (narrow < taps.b_cols)
          (taps.transposes ? c(narrow, wide) : c(wide, narrow)) = sums[i][j];
      }
    }
  }
}

// The grid is one, by the tiles, by the splits of the depth. The sums need nearly all registers, so
// the feeder has a warpgroup of its own, which hands most of its registers to the workers.
template <typename Tile>
__global__ void __launch_bounds__(kThreads, 1)
    TapProductsKernel(Stamps stamps, const __grid_constant__ Taps taps) {
#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
  const Stamper stamper(stamps);
  extern __shared__ __align__(1024) std::byte memory[];
  __shared__ StageBarriers barriers;
  auto* rows = reinterpret_cast<typename Tile::Row*>(memory);
  WarpgroupPipeline<Tile, Taps> pipeline(taps, memory, barriers);
  const int warp = ThisWarp();
  WaitForLastKernel();
  if (warp >= kFeederWarp) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (warp == kFeederWarp && IsElected()) pipeline.Feed();
    __syncwarp();
    SyncCluster();
    SyncCluster();
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    pipeline.Multiply(rows);
    SyncWorkers();
    SyncCluster();
    StoreSums<Tile>(taps, rows);
    __syncwarp();
    SyncCluster();  // the others may still be reading this block's sums
  }
#else
  __trap();  // these cards take tap-parts.cu
#endif
}

}  // namespace

void TapProducts::RunCuda(CudaStream& stream) const {
  if (!stream.limits().has_warpgroups) return RunInParts(stream, *this);
  Taps view{};
  view.a = DescribeForCopies(a);
  view.a_cols = a.cols();
  view.b_cols = taps.front().b.cols();
  const int count = static_cast<int>(taps.size());
  for (int k = 0; k < count; ++k) {
    view.b[k] = DescribeForCopies(taps[k].b);
    view.c[k] = taps[k].c;
  }
  const int boxes_each = CeilDiv(view.b_cols, kBox);
  for (int i = 0; i < kMostBoxes; ++i) {
    const int k = std::min(i / boxes_each, count - 1);
    view.boxes[i] = {k, taps[k].first_row, (i - k * boxes_each) * kBox};
  }
  view.transposes = transposes;
  view.steps = CeilDiv(a.rows(), kBox);

  // Several layers' gradients run side by side, so each takes only a part of the card.
  const int tiles = CeilDiv(a.cols(), kWideCols);
  constexpr int kMostSplits = 8;
  constexpr int kLeastSteps = 24;  // for each block
  int splits = 1;
  while (splits < kMostSplits && 2 * splits * tiles <= stream.limits().multiprocessors / 2 &&
         view.steps >= 2 * splits * kLeastSteps)
    splits *= 2;
  view.split_bits = std::countr_zero(static_cast<unsigned>(splits));

  const ProductTile tile{kWideCols, count * boxes_each <= 4 ? 256 : 384};
  view.stages = tile.cols == 256 ? 4 : 3;
  stream.Launch(tile.cols == 256 ? TapProductsKernel<Tile<kWideCols, 256>>
                                 : TapProductsKernel<Tile<kWideCols, 384>>,
                LaunchShape{.grid = dim3(1, tiles, splits),
                            .block = kThreads,
                            .shared_bytes = tile.SharedBytes(view.stages),
                            .cluster_depth = splits,
                            .start = Start::kEarly},
                view);
}

}  // namespace doppio
