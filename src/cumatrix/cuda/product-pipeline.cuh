// How a block of our products (product.cu, product-sum.cu) gets from the factors to a tile of sums.
#pragma once

#include <span>

#include "cumatrix/cuda/four-wide.cuh"
#include "cumatrix/cuda/warpgroup.cuh"

namespace doppio {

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

/// Starts the copies of neighbouring boxes of a factor. `outer` counts a's rows, or b's columns.
template <int kCount>
__device__ void CopyBoxes(const CUtensorMap& factor, DepthRuns runs, int outer, int depth,
                          std::byte (&boxes)[kCount][kBoxBytes], Barrier& filled) {
  const bool along = runs == kAlongRows;
#pragma unroll
  for (int i = 0; i < kCount; ++i, outer += kBox)
    CopyBox(factor, along ? outer : depth, along ? depth : outer, boxes[i], filled);
}

/// The view that product.cu has of a product.
struct Product : Depth {
  CUtensorMap a;
  CUtensorMap b;
  int rows;
  int cols;
  bool op_is_aligned;
  std::span<const std::byte> next;  // to prefetch

  __device__ void PrefetchDescriptions() const {
    PrefetchDescription(a);
    PrefetchDescription(b);
  }
  template <typename Tile>
  __device__ void Fetch(int step, typename Tile::Stage& stage, Barrier& filled) const {
    CopyBoxes(a, a_runs, Tile::first_row(), step * kBox, stage.a, filled);
    CopyBoxes(b, b_runs, Tile::first_col(), step * kBox, stage.b, filled);
  }
};

/// A barrier for a cluster that orders shared memory alone, and so need not wait for stores to L2.
__device__ inline void SyncCluster() {
#if CUDART_VERSION >= 12080
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
#else
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
#endif
}

/// A block has these threads, and then one warp that feeds them.
inline constexpr int kWorkers = 2 * kWarpgroupThreads;

__device__ inline int ThisWarp() { return Uniform(threadIdx.x / kWarpSize); }
inline constexpr int kFeederWarp = kWorkers / kWarpSize;

// Those that don't multiply take part too, or compute-sanitizer takes their reads for races.
__device__ inline void SyncWorkers() { asm volatile("bar.sync 1, %0;" ::"n"(kWorkers) : "memory"); }

template <int kTileRows, int kTileCols>
struct Tile {
  static constexpr int kRows = kTileRows;
  static constexpr int kCols = kTileCols;
  static constexpr int kWarpgroups = kRows / kBox;  // that multiply

  struct Stage {
    std::byte a[kRows / kBox][kBoxBytes];
    std::byte b[kCols / kBox][kBoxBytes];
  };
  using Row = float[kCols + ProductTile::kPadding];

  __device__ static int first_row() { return blockIdx.y * kRows; }
  __device__ static int first_col() { return blockIdx.x * kCols; }
};

/// A ring of stages between the feeder and the warpgroups, for this block's share of the depth. P
/// is a Depth like Product.
template <typename Tile, typename P = Product>
class Pipeline {
 public:
  using Stage = typename Tile::Stage;

  struct Barriers {
    Barrier filled[ProductPlan::kMostStages];
    Barrier emptied[ProductPlan::kMostStages];
  };

  /// All threads must make one.
  __device__ Pipeline(const P& product, Stage* stages, Barriers& barriers)
      : product_(product),
        stages_(UniformShared(stages)),
        barriers_(*UniformShared(&barriers)),
        first_step_(product.Share(product.steps)),
        steps_(product.Share(product.steps, 1) - first_step_) {
    if (threadIdx.x == kWorkers) product.PrefetchDescriptions();
    if (threadIdx.x < ProductPlan::kMostStages) {
      barriers.filled[threadIdx.x].Initialize(1);
      barriers.emptied[threadIdx.x].Initialize(Tile::kWarpgroups * kWarpgroupThreads / kWarpSize);
      Barrier::ShowToCopyEngine();
    }
    __syncthreads();
  }

  /// For one elected thread.
  __device__ void Feed() {
    ForEachStep([&](int step, int stage, int lap) {
      if (lap > 0) barriers_.emptied[stage].Wait(lap - 1);
      Barrier& filled = barriers_.filled[stage];
      filled.ArriveExpecting(sizeof(Stage));
      product_.template Fetch<Tile>(first_step_ + step, stages_[stage], filled);
    });
  }

  /// For the workers. Leaves the sums in `rows`, which may be where the stages are.
  __device__ void Multiply(typename Tile::Row* rows) {
    if (ThisWarp() / 4 >= Tile::kWarpgroups) return SyncWorkers();
    const bool b_runs_along = product_.b_runs == kAlongRows;
    if (product_.a_runs == kAlongRows) {
      b_runs_along ? Run<kAlongRows, kAlongRows>(rows) : Run<kAlongRows, kAcrossRows>(rows);
    } else {
      b_runs_along ? Run<kAcrossRows, kAlongRows>(rows) : Run<kAcrossRows, kAcrossRows>(rows);
    }
  }

 private:
  template <typename Body>
  __device__ void ForEachStep(const Body& body) const {
#pragma unroll 1
    for (int step = 0, stage = 0, lap = 0; step < steps_; ++step) {
      body(step, stage, lap);
      if (++stage == product_.stages) {
        stage = 0;
        ++lap;
      }
    }
  }

  template <DepthRuns kA, DepthRuns kB>
  __device__ void Run(typename Tile::Row* rows) {
    const int warpgroup = ThisWarp() / 4;
    WarpgroupSums<Tile::kCols> sums;
    sums.template Wait<0>();
    int last_stage = 0;
    ForEachStep([&](int step, int stage, int lap) {
      barriers_.filled[stage].Wait(lap);
      sums.template StartAdding<kA, kB>(stages_[stage].a[warpgroup], stages_[stage].b);
      sums.template Wait<1>();
      if (step > 0 && threadIdx.x % kWarpSize == 0) barriers_.emptied[last_stage].Arrive();
      last_stage = stage;
    });
    sums.template Wait<0>();
    SyncWorkers();  // all warps must be done with the stages
    sums.Store(rows + warpgroup * kBox);
  }

  const P& product_;
  Stage* stages_;
  Barriers& barriers_;
  int first_step_;
  int steps_;
};

}  // namespace doppio
