// How a block of our product (product.cu) gets from the factors to a tile of sums.
#pragma once

#include <span>

#include "cumatrix/cuda/four-wide.cuh"
#include "cumatrix/cuda/warpgroup.cuh"

namespace doppio {

/// A factor, by its outer size (a's rows, or b's columns) and the depth.
struct Source {
  CUtensorMap map;
  DepthRuns runs;

  __device__ int Row(int outer, int depth) const { return runs == kAlongRows ? outer : depth; }
  __device__ int Col(int outer, int depth) const { return runs == kAlongRows ? depth : outer; }
};

/// The kernel's view of a product.
struct Product {
  Source a;
  Source b;
  int rows;
  int cols;
  int steps;       // of kBox through the depth
  int split_bits;  // the logarithm of plan.splits, which spares divisions
  ProductPlan plan;
  bool op_is_aligned;
  std::span<const std::byte> next;  // to prefetch

  /// Where this block's share of `count` things begins; the next block's is `later` = 1.
  __device__ int Share(int count, int later = 0) const {
    return count * (blockIdx.z + later) >> split_bits;
  }
};

/// A block has these threads, and then one warp that feeds them.
inline constexpr int kWorkers = 2 * kWarpgroupThreads;

template <int kIndex>
struct Tile {
  static constexpr int kRows = kProductTiles[kIndex].rows;
  static constexpr int kCols = kProductTiles[kIndex].cols;
  static constexpr int kWarpgroups = kRows / kBox;  // that multiply

  struct Stage {
    std::byte a[kRows / kBox][kBoxBytes];
    std::byte b[kCols / kBox][kBoxBytes];
  };
  using Row = float[kCols + ProductTile::kPadding];

  __device__ static int first_row() { return blockIdx.y * kRows; }
  __device__ static int first_col() { return blockIdx.x * kCols; }
};

/// A ring of stages between the feeder and the warpgroups, for this block's share of the depth.
template <typename Tile>
class Pipeline {
 public:
  using Stage = typename Tile::Stage;

  struct Barriers {
    Barrier filled[ProductPlan::kMostStages];
    Barrier emptied[ProductPlan::kMostStages];
  };

  /// All threads must make one.
  __device__ Pipeline(const Product& product, Stage* stages, Barriers& barriers)
      : product_(product),
        stages_(stages),
        barriers_(barriers),
        first_step_(product.Share(product.steps)),
        steps_(product.Share(product.steps, 1) - first_step_) {
    if (threadIdx.x == kWorkers) {
      PrefetchDescription(product.a.map);
      PrefetchDescription(product.b.map);
    }
    if (threadIdx.x < ProductPlan::kMostStages) {
      barriers.filled[threadIdx.x].Initialize(1);
      barriers.emptied[threadIdx.x].Initialize(Tile::kWarpgroups * kWarpgroupThreads / kWarpSize);
      Barrier::ShowToCopyEngine();
    }
    __syncthreads();
  }

  /// For one thread.
  __device__ void Feed() {
    ForEachStep([&](int step, int stage, int lap) {
      if (lap > 0) barriers_.emptied[stage].Wait(lap - 1);
      Barrier& filled = barriers_.filled[stage];
      const int depth = (first_step_ + step) * kBox;
      const auto fetch = [&](const Source& source, int outer, auto& boxes) {
        for (auto& box : boxes) {
          CopyBox(source.map, source.Row(outer, depth), source.Col(outer, depth), box, filled);
          outer += kBox;
        }
      };
      filled.ArriveExpecting(sizeof(Stage));
      fetch(product_.a, Tile::first_row(), stages_[stage].a);
      fetch(product_.b, Tile::first_col(), stages_[stage].b);
    });
  }

  /// For the workers. Leaves the sums in `rows`, which may be where the stages are.
  __device__ void Multiply(typename Tile::Row* rows) {
    if (threadIdx.x >= Tile::kWarpgroups * kWarpgroupThreads) return SyncWorkers();
    const bool b_runs_along = product_.b.runs == kAlongRows;
    if (product_.a.runs == kAlongRows) {
      b_runs_along ? Run<kAlongRows, kAlongRows>(rows) : Run<kAlongRows, kAcrossRows>(rows);
    } else {
      b_runs_along ? Run<kAcrossRows, kAlongRows>(rows) : Run<kAcrossRows, kAcrossRows>(rows);
    }
  }

 private:
  // Those that don't multiply take part too, or compute-sanitizer takes their reads for races.
  __device__ static void SyncWorkers() {
    asm volatile("bar.sync 1, %0;" ::"n"(kWorkers) : "memory");
  }

  template <typename Body>
  __device__ void ForEachStep(const Body& body) const {
#pragma unroll 1
    for (int step = 0, stage = 0, lap = 0; step < steps_; ++step) {
      body(step, stage, lap);
      if (++stage == product_.plan.stages) {
        stage = 0;
        ++lap;
      }
    }
  }

  template <DepthRuns kA, DepthRuns kB>
  __device__ void Run(typename Tile::Row* rows) {
    // The shuffle tells the compiler that a warp agrees on this, which makes addresses cheaper.
    const int warpgroup = __shfl_sync(kWholeWarp, threadIdx.x / kWarpgroupThreads, 0);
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

  const Product& product_;
  Stage* stages_;
  Barriers& barriers_;
  int first_step_;
  int steps_;
};

}  // namespace doppio
