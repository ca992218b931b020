// How a block gets from the factors to a tile of sums on Hopper.
#pragma once

#include "cumatrix/cuda/warpgroup.cuh"

namespace doppio {

/// Starts the copies of neighbouring boxes of a factor. `outer` counts a's rows, or b's columns.
template <int kCount>
__device__ void CopyBoxes(const CUtensorMap& factor, DepthRuns runs, int outer, int depth,
                          std::byte (&boxes)[kCount][kBoxBytes], Barrier& filled) {
  const bool along = runs == kAlongRows;
#pragma unroll
  for (int i = 0; i < kCount; ++i, outer += kBox)
    CopyBox(factor, along ? outer : depth, along ? depth : outer, boxes[i], filled);
}

/// A Fetch() for a product that has SlabsOf(step).
template <typename Tile, typename P>
__device__ void CopySlabs(const P& product, int step, typename Tile::Stage& stage,
                          Barrier& filled) {
  const auto [a, b, end] = product.template SlabsOf<Tile>(step);
  CopyBoxes(a.source.map, product.a_runs, a.outer, a.depth, stage.a, filled);
  CopyBoxes(b.source.map, product.b_runs, b.outer, b.depth, stage.b, filled);
}

/// A barrier for a cluster that orders shared memory alone, and so need not wait for stores to L2.
__device__ inline void SyncCluster() {
#if CUDART_VERSION >= 12080
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
#else
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
#endif
}

__device__ inline int ThisWarp() { return Uniform(threadIdx.x / kWarpSize); }
inline constexpr int kFeederWarp = kWorkers / kWarpSize;

struct StageBarriers {
  Barrier filled[ProductPlan::kMostStages];
  Barrier emptied[ProductPlan::kMostStages];
};

/// A ring of stages between the feeder and the warpgroups, for this block's share of the depth. P
/// is a Depth with PrefetchDescriptions() and Fetch().
template <typename Tile, typename P>
class WarpgroupPipeline {
 public:
  using Stage = typename Tile::Stage;

  /// All threads must make one.
  __device__ WarpgroupPipeline(const P& product, std::byte* memory, StageBarriers& barriers)
      : product_(product),
        stages_(UniformShared(reinterpret_cast<Stage*>(memory))),
        barriers_(*UniformShared(&barriers)),
        first_step_(product.Share(product.steps)),
        steps_(product.Share(product.steps, 1) - first_step_) {
    if (threadIdx.x == kWorkers) product.PrefetchDescriptions();
    if (threadIdx.x < ProductPlan::kMostStages) {
      barriers.filled[threadIdx.x].Initialize(1);
      barriers.emptied[threadIdx.x].Initialize(kWarpgroups * kWarpgroupThreads / kWarpSize);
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
    if (ThisWarp() / 4 >= kWarpgroups) return SyncWorkers();
    const bool b_runs_along = product_.b_runs == kAlongRows;
    if (product_.a_runs == kAlongRows) {
      b_runs_along ? Run<kAlongRows, kAlongRows>(rows) : Run<kAlongRows, kAcrossRows>(rows);
    } else {
      b_runs_along ? Run<kAcrossRows, kAlongRows>(rows) : Run<kAcrossRows, kAcrossRows>(rows);
    }
  }

 private:
  static constexpr int kWarpgroups = Tile::kRows / kBox;  // that multiply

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
  StageBarriers& barriers_;
  int first_step_;
  int steps_;
};

}  // namespace doppio
