// The persistent LSTM kernels: one launch runs all steps of both directions.
//
// A step is too small to hide a launch or a read of the weights, so the weights stay in registers.
// Each block owns a few cells, and gives each thread one cell of one or two streams. It takes a
// tile of up to 16 streams, and at each step it
//   1. receives what all blocks of its group sent at the step before;
//   2. makes the recurrent product for its cells of that;
//   3. runs the cells;
//   4. sends the results on.
// The weights come into step 2 (lstm-gather.cuh) or into step 4 (lstm-scatter.cuh), or with a
// projection in the loop into both (lstm-project.cuh).
#include <algorithm>

#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/cuda/lstm-gather.cuh"
#include "cumatrix/cuda/lstm-project.cuh"
#include "cumatrix/cuda/lstm-scatter.cuh"
#include "cumatrix/cuda/lstm-threads.cuh"
#include "cumatrix/cuda/stamps.cuh"
#include "cumatrix/ops/lstm-sequence.h"

// The kernels are empty for older cards, which leaves their parts unused.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#pragma nv_diag_suppress 177
#endif

namespace doppio {
namespace {

constexpr int kThreads = LstmTiling::kThreads;

template <int kTiling, bool kIsBackward>
class Block {
 public:
  using Layout = BlockLayout<kTiling>;
  using Thread = std::conditional_t<kIsBackward, BackwardThread<Layout::kProjects>, ForwardThread>;
  using Folded = std::conditional_t<kIsBackward && !Layout::kIsAlone, Scatter<kTiling>,
                                    Gather<kTiling, kIsBackward>>;
  using Recurrence = std::conditional_t<Layout::kProjects, Project<kTiling, kIsBackward>, Folded>;
  using Memory = typename Recurrence::Memory;

  __device__ Block(const LstmSequenceOp& op, Memory& shared)
      : op_(op),
        memory_(op.directions[blockIdx.z].memory),
        thread_(memory_, min(cell(), memory_.cells() - 1)),
        recurrence_(op, shared) {}

  __device__ void Run() {
    const int begin = blockIdx.y * op_.plan.group_streams;
    const int end = min(begin + op_.plan.group_streams, op_.sequences.streams());
    int index = blockIdx.y * op_.plan.group_tiles();
    for (int first = begin; first < end; first += op_.plan.tile_streams) {
      const StreamTile tile{index++, first, min(op_.plan.tile_streams, end - first)};
      tile.count > 8 ? RunTile<kMostItems, CeilDiv(Layout::kStreams, 8)>(tile)
                     : RunTile<1, 1>(tile);
    }
    if (begin + slot() < end && has_cell()) thread_.Finish(begin + slot(), cell());
  }

 private:
  static constexpr int kMostItems = Layout::kStreams / Layout::kSlots;
  using Item = typename Thread::Item;

  __device__ static int slot() { return Layout::slot(); }
  __device__ static int cell() { return Layout::cell(); }
  __device__ bool has_cell() const { return cell() < memory_.cells(); }

  /// This thread's i-th stream of a tile. A thread that has none repeats the last one's work and
  /// drops the result: without branches, its loads and its two cells all overlap.
  __device__ static bool HasStream(StreamTile tile, int i) {
    return slot() + i * Layout::kSlots < tile.count;
  }
  __device__ static int StreamOf(StreamTile tile, int i) {
    return min(slot() + i * Layout::kSlots, tile.count - 1);
  }

  /// The tensor cores take the streams in octets.
  template <int kItems, int kOctets>
  __device__ void RunTile(StreamTile tile) {
    const int steps = op_.steps();
    const int stride = memory_.is_reverse == kIsBackward ? 1 : -1;
    const int row_stride = stride * op_.sequences.streams();
    int step = stride > 0 ? 0 : steps - 1;
    int row = step * op_.sequences.streams() + tile.first;

    Item items[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const int stream = StreamOf(tile, i);
      items[i] = thread_.Begin(row + stream, op_.sequences.Length(tile.first + stream, op_.rows()));
    }
    __syncthreads();  // the last tile is done with the shared memory
    recurrence_.Begin(tile);

    for (int n = 0; n < steps; ++n, step += stride, row += row_stride) {
      const auto prefetch = [&] {
        const int rows_ahead = min(kStepsAhead, steps - 1 - n) * row_stride;
#pragma unroll
        for (int i = 0; i < kItems; ++i) thread_.Prefetch(row + rows_ahead + StreamOf(tile, i));
      };
      // The wait for the exchange has room for the loads, and for the prefetches that keep later
      // loads from missing L2. A block that is alone has no such wait.
      if (n > 0) recurrence_.Request(n - 1, tile);
#pragma unroll
      for (int i = 0; i < kItems; ++i) thread_.Load(items[i], row + StreamOf(tile, i));
      if (!Layout::kIsAlone) prefetch();
      if (n > 0) recurrence_.Await(n - 1, tile);
      __syncthreads();
      if (Layout::kIsAlone) prefetch();
      recurrence_.template Prepare<kOctets>(tile);
      RunCells<kOctets>(tile, items, n, step, row);
    }
    recurrence_.End(tile);
  }

  template <int kOctets, int kItems>
  __device__ void RunCells(StreamTile tile, Item (&items)[kItems], int n, int step, int row) {
    Bf16 sent[kItems][Thread::kSent];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const auto product = recurrence_.ProductFor(StreamOf(tile, i));
      // A thread beyond the layer's last cell sends something too, but all weights from it are 0.
      thread_.Compute(items[i], HasStream(tile, i), step, product, op_.clips, sent[i]);
    }
    recurrence_.template Send<kOctets>(n, tile, sent);
    // Last, because the other blocks are waiting for the rest.
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (has_cell() && HasStream(tile, i))
        thread_.Store(items[i], row + StreamOf(tile, i), sent[i]);
    }
  }

  const LstmSequenceOp& op_;
  const LstmMemory& memory_;
  Thread thread_;
  Recurrence recurrence_;
};

// The grid is the blocks of a group, by the groups, by the directions.
template <int kTiling, bool kIsBackward>
__global__ void __launch_bounds__(kThreads, 1)
    SequenceKernel(Stamps stamps, const __grid_constant__ LstmSequenceOp op) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
  const Stamper stamper(stamps);
  extern __shared__ Packet shared[];
  Block<kTiling, kIsBackward>(
      op, reinterpret_cast<typename Block<kTiling, kIsBackward>::Memory&>(*shared))
      .Run();
#else
  __trap();  // PlanLstm refuses these cards
#endif
}

template <int kTiling, bool kIsBackward>
void Launch(CudaStream& stream, LstmSequenceOp op) {
  using Memory = typename Block<kTiling, kIsBackward>::Memory;
  static_assert(sizeof(Memory) <=
                kLstmTilings[kTiling].SharedBytes(BlockLayout<kTiling>::kStreams));
  op.clips = FastMath::Limits(op.clips);
  // Blocks that wait for each other must all be on the card at once, even beside another process.
  const LaunchShape shape{
      .grid = dim3(op.plan.group_blocks, op.plan.groups, op.direction_count / op.plan.launches),
      .block = kThreads,
      .shared_bytes = Memory::Bytes(op.plan.tile_streams),
      .start = op.plan.group_blocks > 1 ? Start::kAllAtOnce : Start::kAfterLast};
  stream.Launch(SequenceKernel<kTiling, kIsBackward>, shape, op);
  if (op.plan.launches == 1) return;
  op.directions[0] = op.directions[1];
  op.projections[0] = op.projections[1];
  op.exchange = op.exchange.subspan(op.plan.ExchangeBytes(kIsBackward));
  stream.Launch(SequenceKernel<kTiling, kIsBackward>, shape, op);
}

}  // namespace

void LstmSequence::RunCuda(CudaStream& stream) const {
  WithTiling(plan, [&](auto tiling) { Launch<tiling(), /*kIsBackward=*/false>(stream, *this); });
}

void DiffLstmSequence::RunCuda(CudaStream& stream) const {
  WithTiling(plan, [&](auto tiling) { Launch<tiling(), /*kIsBackward=*/true>(stream, *this); });
}

}  // namespace doppio
