// A TDNN's product with its epilogue on Hopper, where the depth is small, as on the way up from a
// bottleneck.
//
// There is little arithmetic for each result, so the time goes into traffic with the L2 cache, and
// into starting blocks. So a block stays for the whole product, and keeps to 128 columns:
//   - their weights are fetched once, and stay in shared memory;
//   - its warpgroups take tiles of 64 rows independently. While one multiplies, the others run
//     the epilogue, and the TMA brings their next rows;
//   - the epilogue's own inputs are on their way to registers during the product;
//   - the columns' sums stay in registers until the last tile.
#include "cumatrix/cuda/product-terms.cuh"
#include "cumatrix/cuda/stamps.cuh"
#include "cumatrix/cuda/turns.cuh"
#include "cumatrix/ops/batch-norm.h"

namespace doppio {
namespace {

constexpr int kCols = 2 * kPatchCols;
constexpr int kMostSteps = ProductSumPlan::kMostShallowSteps;

/// Turns a warp's sums from the tensor cores' layout into a PatchWorker's.
class Transposer {
 public:
  template <int kFirstCol, typename Worker>
  __device__ void Run(const WarpgroupSums<kCols>& sums, typename Worker::Given& given) {
    sums.ForEachPair<kFirstCol, kFirstCol + kPatchCols>(
        [&](int r, int c, float2 pair) { reinterpret_cast<float2&>(At(r, c - kFirstCol)) = pair; });
    __syncwarp();
#pragma unroll
    for (int i = 0; i < Worker::kRows; ++i)
      given[i] = reinterpret_cast<FourFloats&>(At(Worker::my_row(i), Worker::my_col()));
    __syncwarp();
  }

 private:
  // The swizzle spreads four rows of eight columns over all banks.
  __device__ float& At(int r, int c) { return values_[r][c ^ r % 4 * 8]; }

  alignas(16) float values_[kPatchRows][kPatchCols];
};

template <int kWarpgroups>
struct BlockMemory {
  static constexpr int kWarps = 4 * kWarpgroups;

  struct Step {
    std::byte b[kCols / kBox][kBoxBytes];
    std::byte a[kWarpgroups][kBoxBytes];
  };

  union {
    Transposer transposers[kWarps];
    WarpSums<kWarps> sums[kCols / kPatchCols];
  };
  Step steps[kMostSteps];  // only those of the product are there

  static int SizeFor(int steps) {
    return static_cast<int>(sizeof(BlockMemory) - (kMostSteps - steps) * sizeof(Step));
  }
};

/// One warpgroup's way from the factors to the sums of its tiles.
template <int kWarpgroups>
class Multiplier {
 public:
  using Memory = BlockMemory<kWarpgroups>;
  using Step = typename Memory::Step;

  struct Barriers {
    Barrier b;
    Barrier a[kWarpgroups];
  };

  /// All threads must make one.
  __device__ Multiplier(const Terms& terms, Memory& memory, Barriers& barriers)
      : terms_(terms),
        steps_(UniformShared(memory.steps)),
        barriers_(*UniformShared(&barriers)),
        warp_(ThisWarp()) {
    if (threadIdx.x == 0) {
      terms.PrefetchDescriptions();
      barriers.b.Initialize(kWarps);
      for (Barrier& barrier : barriers.a) barrier.Initialize(kWarps);
      Barrier::ShowToCopyEngine();
    }
    __syncthreads();
  }

  __device__ int warpgroup() const { return warp_ / kWarps; }

  __device__ void FetchWeights() {
    if (warpgroup() > 0) return;
    ForOwnSteps(barriers_.b, sizeof(Step::b), [&](Step& step, int k, int depth) {
      CopyBoxes(terms_.b[k].map, terms_.b_runs, blockIdx.x * kCols, depth, step.b, barriers_.b);
    });
  }

  __device__ void FetchRows(int first_row) {
    Barrier& filled = barriers_.a[warpgroup()];
    ForOwnSteps(filled, kBoxBytes, [&](Step& step, int k, int depth) {
      CopyBox(terms_.a[k].map, first_row - terms_.first_row[k], depth, step.a[warpgroup()], filled);
    });
  }

  /// `meanwhile` runs beside the tensor cores. After this the rows' place is free again.
  template <typename Body>
  __device__ void Multiply(WarpgroupSums<kCols>& sums, const Body& meanwhile) {
    sums.Clear();
    if (tiles_ == 0) barriers_.b.Wait(0);
    barriers_.a[warpgroup()].Wait(tiles_++);
    terms_.b_runs == kAlongRows ? Run<kAlongRows>(sums, meanwhile)
                                : Run<kAcrossRows>(sums, meanwhile);
    asm volatile("bar.sync %0, %1;" ::"r"(1 + warpgroup()), "n"(kWarpgroupThreads) : "memory");
  }

 private:
  static constexpr int kWarps = kWarpgroupThreads / kWarpSize;

  /// The warps share the steps. `fetch` gets one, with its term and its depth in that.
  template <typename Fetch>
  __device__ void ForOwnSteps(Barrier& filled, int bytes_each, const Fetch& fetch) {
    if (!IsElected()) return;
    const int first = warp_ % kWarps;
    filled.ArriveExpecting((terms_.steps - first + kWarps - 1) / kWarps * bytes_each);
#pragma unroll 1
    for (int step = first; step < terms_.steps; step += kWarps) {
      const int k = terms_.TermOf(step);
      fetch(steps_[step], k, (step - terms_.first_step[k]) * kBox);
    }
  }

  template <DepthRuns kB, typename Body>
  __device__ void Run(WarpgroupSums<kCols>& sums, const Body& meanwhile) {
    sums.Wait<0>();
#pragma unroll 1
    for (int step = 0; step < terms_.steps; ++step)
      sums.StartAdding<kAlongRows, kB>(steps_[step].a[warpgroup()], steps_[step].b);
    meanwhile();
    sums.Wait<0>();
  }

  const Terms& terms_;
  Step* steps_;
  Barriers& barriers_;
  int warp_;
  int tiles_ = 0;
};

// The grid is the columns across, by the blocks that share those.
template <int kWarpgroups, typename Op, PatchKind kKind>
__global__ void __launch_bounds__(kWarpgroups* kWarpgroupThreads, 1)
    ShallowKernel(Stamps stamps, const __grid_constant__ Terms terms, const __grid_constant__ Op op,
                  const __grid_constant__ BlockOperands m) {
#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
  using Worker = PatchWorker<Op, kKind, /*kGiven=*/1>;
  const Stamper stamper(stamps);
  extern __shared__ __align__(1024) std::byte bytes[];
  __shared__ typename Multiplier<kWarpgroups>::Barriers barriers;
  auto& memory = *reinterpret_cast<BlockMemory<kWarpgroups>*>(bytes);
  Multiplier<kWarpgroups> multiplier(terms, memory, barriers);
  const int warp = ThisWarp();
  const int row_step = kWarpgroups * gridDim.y * kBox;
  int row = (multiplier.warpgroup() * gridDim.y + blockIdx.y) * kBox;

  WaitForLastKernel();
  multiplier.FetchWeights();
  if (row < m.rows) multiplier.FetchRows(row);
  Worker left(op, m, blockIdx.x * kCols);
  Worker right(op, m, blockIdx.x * kCols + kPatchCols);
  WarpgroupSums<kCols> sums;
#pragma unroll 1
  for (; row < m.rows; row += row_step) {
    const int own_row = row + warp % (kBox / kPatchRows) * kPatchRows;
    left.Load(own_row);
    right.Load(own_row);
    unsigned real_rows = 0;
    multiplier.Multiply(sums, [&] { real_rows = Worker::RealRows(m, own_row); });
    row + row_step < m.rows ? multiplier.FetchRows(row + row_step) : LetNextKernelStart();
    typename Worker::Given given;
    memory.transposers[warp].template Run<0, Worker>(sums, given);
    left.Map(given, real_rows);
    memory.transposers[warp].template Run<kPatchCols, Worker>(sums, given);
    right.Map(given, real_rows);
  }

  if constexpr (Op::kSums > 0) {
    __syncthreads();  // the sums take the place of the transposers
    left.WriteSums(blockIdx.y, memory.sums[0], [] { __syncthreads(); });
    right.WriteSums(blockIdx.y, memory.sums[1], [] { __syncthreads(); });
    for (int unused = blockIdx.y + gridDim.y; unused < m.block_sums.rows(); unused += gridDim.y) {
      left.ClearSums(unused);
      right.ClearSums(unused);
    }
  }
#else
  __trap();  // PlanProductSum refuses these cards
#endif
}

template <int kWarpgroups, typename Op>
void Launch(CudaStream& stream, const Terms& terms, const Op& op) {
  const BlockOperands m = op.operands();
  const int across = CeilDiv(m.cols, kCols);
  const int down =
      std::min(std::max(stream.limits().multiprocessors / across, 1), CeilDiv(m.rows, kBlockRows));
  const auto kernel = m.cols % 4 == 0 ? ShallowKernel<kWarpgroups, Op, PatchKind::kPackedWhole>
                                      : ShallowKernel<kWarpgroups, Op, PatchKind::kPacked>;
  stream.Launch(kernel,
                LaunchShape{.grid = dim3(across, down),
                            .block = kWarpgroups * kWarpgroupThreads,
                            .shared_bytes = BlockMemory<kWarpgroups>::SizeFor(terms.steps),
                            .start = Start::kEarly},
                terms, op, m);
}

}  // namespace

template <typename Op>
void LaunchShallow(CudaStream& stream, const Terms& terms, const Op& op) {
  // The epilogue mostly waits, so a third warpgroup pays where registers and shared memory allow.
  if constexpr (Op::kInputs < 3) {
    if (BlockMemory<3>::SizeFor(terms.steps) < stream.limits().shared_bytes)
      return Launch<3>(stream, terms, op);
  }
  Launch<2>(stream, terms, op);
}

template void LaunchShallow(CudaStream&, const Terms&, const AddPlaced&);
template void LaunchShallow(CudaStream&, const Terms&, const SumMoments&);
template void LaunchShallow(CudaStream&, const Terms&, const SumNormDiffs&);

}  // namespace doppio
