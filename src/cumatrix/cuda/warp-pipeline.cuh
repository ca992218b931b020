// How a block gets from the factors to a tile of sums on Ampere, Ada and Blackwell cards.
#pragma once

#include "cumatrix/cuda/warp-product.cuh"

namespace doppio {

/// Starts the copies for this block's steps in turn. P is a Depth with SlabsOf(step).
template <typename Tile, typename P, DepthRuns kA, DepthRuns kB>
class StepFetcher {
 public:
  __device__ explicit StepFetcher(const P& product)
      : product_(product),
        step_(product.Share(product.steps)),
        end_(product.Share(product.steps, 1)) {
    Seek();
  }

  /// Each step takes both of these, with its stage's shared address. After the last they copy
  /// nothing.
  __device__ void Begin(uint32_t stage) const {
    a_.CopyWholeChunks(stage, step_ < end_);
    b_.CopyWholeChunks(stage + sizeof(Tile::Stage::a), step_ < end_);
  }
  __device__ void End(uint32_t stage) {
    if (step_ < end_ && (a_.has_cut_chunks() || b_.has_cut_chunks())) {
      a_.CopyCutChunks(stage);
      b_.CopyCutChunks(stage + sizeof(Tile::Stage::a));
    }
    EndGroupOfCopies();
    a_.Advance();
    b_.Advance();
    ++step_;
    if (step_ == next_seek_ && step_ < product_.steps) Seek();
  }

 private:
  __device__ void Seek() {
    const Slabs slabs = product_.template SlabsOf<Tile>(step_);
    a_.Seek(slabs.a);
    b_.Seek(slabs.b);
    next_seek_ = slabs.end;
  }

  const P& product_;
  int step_;
  int end_;
  int next_seek_;
  SlabCopier<kA, Tile::kRows> a_;
  SlabCopier<kB, Tile::kCols> b_;
};

/// A ring of stages for this block's share of the depth. All warps fill it, and all multiply, so
/// one barrier for each step is enough.
template <typename Tile, typename P>
class WarpPipeline {
 public:
  __device__ WarpPipeline(const P& product, std::byte* memory)
      : product_(product), memory_(memory) {}

  /// Leaves the sums where the stages were, as Tile::Rows. They need a barrier before they are
  /// read.
  __device__ void Multiply() const {
    const bool b_runs_along = product_.b_runs == kAlongRows;
    if (product_.a_runs == kAlongRows) {
      b_runs_along ? Run<kAlongRows, kAlongRows>() : Run<kAlongRows, kAcrossRows>();
    } else {
      b_runs_along ? Run<kAcrossRows, kAlongRows>() : Run<kAcrossRows, kAcrossRows>();
    }
  }

 private:
  using Stage = typename Tile::Stage;

  // A warp with fewer sums would spend its time reading shared memory. So in a small tile, several
  // warps work on the same sums, each for a slice of every step's depth.
  static constexpr int kWarpsAcross = Tile::kCols == 128 ? 4 : 2;
  static constexpr int kWarpCols = Tile::kCols / kWarpsAcross;
  static constexpr int kWarpRows = Tile::kRows == 128 && Tile::kCols == 128 ? 64 : 32;
  static constexpr int kWarpsInSlice = Tile::kRows / kWarpRows * kWarpsAcross;
  static constexpr int kSlices = kWorkers / kWarpSize / kWarpsInSlice;
  static constexpr int kSliceDepth = kBox / kSlices;
  // The tensor cores lag one fragment behind, so that they have work while the next is loaded. The
  // largest tile lacks the registers.
  static constexpr bool kLags = kWarpRows == 32;
  using Sums = WarpProduct<kWarpRows, kWarpCols>;

  __device__ static unsigned warp() { return threadIdx.x / kWarpSize % kWarpsInSlice; }
  __device__ static unsigned slice() { return threadIdx.x / kWarpSize / kWarpsInSlice % kSlices; }

  __device__ static unsigned top() { return warp() / kWarpsAcross * kWarpRows; }
  __device__ static unsigned left() { return warp() % kWarpsAcross * kWarpCols; }

  template <DepthRuns kA, DepthRuns kB>
  __device__ void Run() const {
    const uint32_t first = SharedAddress(memory_);
    const uint32_t last = first + (product_.stages - 1) * sizeof(Stage);
    StepFetcher<Tile, P, kA, kB> fetcher(product_);
#pragma unroll 1
    for (uint32_t stage = first; stage != last; stage += sizeof(Stage)) {
      fetcher.Begin(stage);
      fetcher.End(stage);
    }

    const FragmentLoader<kA, kWarpRows, /*kIsA=*/true> of_a(top(), slice() * kSliceDepth);
    const FragmentLoader<kB, kWarpCols, /*kIsA=*/false> of_b(left(), slice() * kSliceDepth);
    Sums sums;
    Fragment<kWarpRows> a{};
    Fragment<kWarpCols> b{};
    uint32_t stage = first;
    uint32_t spare = last;
#pragma unroll 1
    for (int step = product_.Share(product_.steps); step < product_.Share(product_.steps, 1);
         ++step) {
      WaitForCopies(product_.stages - 2);
      __syncthreads();  // this stage is whole, and all warps are done with the spare one
#pragma unroll
      for (int depth = 0; depth < kSliceDepth; depth += kMmaDepth) {
        const auto next_a = of_a.Load(stage, depth);
        const auto next_b = of_b.Load(stage + sizeof(Stage::a), depth);
        if (depth == 0) fetcher.Begin(spare);
        kLags ? sums.Add(a, b) : sums.Add(next_a, next_b);
        a = next_a;
        b = next_b;
      }
      fetcher.End(spare);
      spare = stage;
      stage = stage == last ? first : stage + sizeof(Stage);
    }
    if (kLags) sums.Add(a, b);
    Store(sums);
  }

  /// The slices add their sums up in a fixed order.
  __device__ void Store(const Sums& sums) const {
    auto* rows = reinterpret_cast<typename Tile::Row*>(memory_);
    const auto at = [&](int r, int c) -> float2& {
      return reinterpret_cast<float2&>(rows[top() + r][left() + c]);
    };
    __syncthreads();
    if (slice() == 0) sums.ForEachPair([&](int r, int c, float2 pair) { at(r, c) = pair; });
#pragma unroll 1
    for (unsigned turn = 1; turn < kSlices; ++turn) {
      __syncthreads();
      if (slice() != turn) continue;
      sums.ForEachPair([&](int r, int c, float2 pair) {
        const float2 before = at(r, c);
        at(r, c) = {before.x + pair.x, before.y + pair.y};
      });
    }
  }

  const P& product_;
  std::byte* memory_;
};

}  // namespace doppio
