// The persistent LSTM kernels: one launch runs all steps of both directions.
//
// A step is too small to hide a launch or a read of the weights, so the weights stay in registers.
// Each block owns a few cells. Its eight warps hold those cells' weights: a warp for each gate and
// each half of the layer. It takes a tile of up to 16 streams, and at each step it
//   1. receives what all blocks of its group sent at the step before;
//   2. multiplies that by its weights, and leaves the eight partial products in shared memory;
//   3. gives each thread one cell of one or two streams, to add the products up and run the cell;
//   4. sends the results on: m forwards, and the four gates' derivatives backwards.
// A layer that fits one block sends to its own shared memory.
#include <algorithm>
#include <utility>

#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/cuda/lstm-exchange.cuh"
#include "cumatrix/cuda/lstm-threads.cuh"
#include "cumatrix/cuda/resident-matrix.cuh"
#include "cumatrix/ops/lstm-sequence.h"

// The kernels are empty for older cards, which leaves their parts unused.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#pragma nv_diag_suppress 177
#endif

namespace doppio {
namespace {

constexpr int kThreads = LstmTiling::kThreads;
constexpr int kWarps = kThreads / kWarpSize;

/// A block's shared memory. The paddings put the rows that a warp reads together in other banks.
template <int kTiling, int kSent>
struct alignas(Packet) BlockMemory {
  static constexpr int kCells = kLstmTilings[kTiling].block_cells;
  static constexpr int kWidth = kLstmTilings[kTiling].width;
  static constexpr int kSlots = kLstmTilings[kTiling].slots();
  static constexpr int kStreams = kLstmTilings[kTiling].most_tile_streams();
  static constexpr bool kIsAlone = kLstmTilings[kTiling].is_alone();
  static constexpr int kReceivedPitch = kSent * kWidth + kPacketValues;
  static constexpr int kProductPitch = kCells + 4;

  /// Only the rows of `received` that a tile uses exist.
  static constexpr int Bytes(int tile_streams) {
    return sizeof(BlockMemory) - (kStreams - tile_streams) * sizeof(received[0]);
  }

  float products[kWarps][kStreams][kProductPitch];
  Bf16 outgoing[kStreams / kSlots * kSent][kThreads + 4 * kPacketValues];
  Bf16 received[kStreams][kReceivedPitch];  // kWidth values for each that a cell sends
};

/// The streams that a block is working on.
struct Tile {
  int first;
  int count;
};

/// Steps 1 and 4: what one block receives and sends.
template <typename Memory, int kSent>
class Mailbox {
 public:
  __device__ Mailbox(const LstmSequenceOp& op, Memory& shared)
      : shared_(shared),
        exchange_(op.exchange.data(), blockIdx.z, op.sequences.streams(), [](unsigned index) {
          return index % kWidthPackets < gridDim.x * kCells / kPacketValues;
        }) {}

  /// Nothing comes before the first step, nor ever from cells that no block has.
  __device__ void Clear(Tile tile) const {
    for (int i = threadIdx.x; i < tile.count * kPitch; i += kThreads) packets()[i] = {};
  }

  __device__ void Receive(int n, Tile tile) const {
    if constexpr (!Memory::kIsAlone) {
      exchange_.template Receive<kWarps, kPitch>(n, tile.first, tile.count, packets());
    }
  }

  /// The values of this thread's cell, for each of its streams. Whole warps must call this.
  template <int kItems>
  __device__ void Send(int n, Tile tile, const Bf16 (&values)[kItems][kSent]) const {
    const unsigned slot = threadIdx.x / kCells;
    const unsigned cell = threadIdx.x % kCells;
    if constexpr (Memory::kIsAlone) {
      if (slot >= unsigned(tile.count)) return;
#pragma unroll
      for (int v = 0; v < kSent; ++v)
        shared_.received[slot][v * Memory::kWidth + cell] = values[0][v];
    } else {
#pragma unroll
      for (int j = 0; j < kItems * kSent; ++j)
        shared_.outgoing[j][threadIdx.x] = values[j / kSent][j % kSent];
      __syncwarp();
      // Eight neighbouring threads have made up to eight packets, and each sends one.
      const unsigned j = threadIdx.x % kPacketValues;
      const unsigned stream = slot + j / kSent * Memory::kSlots;
      if (j >= kItems * kSent || stream >= unsigned(tile.count)) return;
      exchange_.Send(n, tile.first + stream,
                     j % kSent * kWidthPackets + (blockIdx.x * kCells + cell) / kPacketValues,
                     reinterpret_cast<const Packet&>(shared_.outgoing[j][threadIdx.x - j]));
    }
  }

 private:
  static constexpr int kCells = Memory::kCells;
  static constexpr int kWidthPackets = Memory::kWidth / kPacketValues;
  static constexpr int kPitch = Memory::kReceivedPitch / kPacketValues;

  __device__ Packet* packets() const { return reinterpret_cast<Packet*>(shared_.received); }

  Memory& shared_;
  Exchange<kSent * kWidthPackets> exchange_;
};

template <int kTiling, typename Thread>
class Block {
 public:
  using Memory = BlockMemory<kTiling, Thread::kSent>;

  __device__ Block(const LstmSequenceOp& op, Memory& shared)
      : op_(op),
        memory_(op.directions[blockIdx.z].memory),
        shared_(shared),
        mailbox_(op, shared),
        thread_(memory_, min(cell(), memory_.cells() - 1)) {
    // Forwards the rows of a warp's weights are its block's cells, and backwards the columns are.
    const int cells = memory_.cells();
    weights_.template Load<Thread::kIsBackward>(
        op.directions[blockIdx.z].recurrent.rounded().RowRange(gate() * cells, cells),
        blockIdx.x * kCells, first_source());
  }

  __device__ void Run() {
    const int begin = blockIdx.y * op_.plan.group_streams;
    const int end = min(begin + op_.plan.group_streams, op_.sequences.streams());
    for (int first = begin; first < end; first += op_.plan.tile_streams) {
      const Tile tile{first, min(op_.plan.tile_streams, end - first)};
      tile.count > Memory::kSlots ? RunTile<kMostItems>(tile) : RunTile<1>(tile);
    }
    if (begin + slot() < end && has_cell()) thread_.Finish(begin + slot(), cell());
  }

 private:
  static constexpr int kCells = Memory::kCells;
  static constexpr int kMostItems = Memory::kStreams / Memory::kSlots;
  static constexpr int kStepsAhead = 4;
  using Item = typename Thread::Item;

  __device__ static int warp() { return threadIdx.x / kWarpSize; }
  __device__ static int gate() { return warp() / 2; }
  __device__ static int first_source() { return warp() % 2 * (Memory::kWidth / 2); }
  __device__ static int slot() { return threadIdx.x / kCells; }
  __device__ static int cell() { return blockIdx.x * kCells + threadIdx.x % kCells; }
  __device__ bool has_cell() const { return cell() < memory_.cells(); }

  /// This thread's i-th stream of a tile. A thread that has none repeats the last one's work and
  /// drops the result: without branches, its loads and its two cells all overlap.
  __device__ static bool HasStream(Tile tile, int i) {
    return slot() + i * Memory::kSlots < tile.count;
  }
  __device__ static int StreamOf(Tile tile, int i) {
    return min(slot() + i * Memory::kSlots, tile.count - 1);
  }

  template <int kItems>
  __device__ void RunTile(Tile tile) {
    const int steps = op_.steps();
    const int stride = memory_.is_reverse == Thread::kIsBackward ? 1 : -1;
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
    mailbox_.Clear(tile);

    for (int n = 0; n < steps; ++n, step += stride, row += row_stride) {
      // These loads are needed after the product. Loads return in order, so one that missed L2
      // would also hold up the exchange.
      const int rows_ahead = min(kStepsAhead, steps - 1 - n) * row_stride;
#pragma unroll
      for (int i = 0; i < kItems; ++i) thread_.Load(items[i], row + StreamOf(tile, i));
      if (n > 0) mailbox_.Receive(n - 1, tile);
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kItems; ++i) thread_.Prefetch(row + rows_ahead + StreamOf(tile, i));
      weights_.template Multiply<Memory::kReceivedPitch, Memory::kProductPitch>(
          &shared_
               .received[0][(Thread::kIsBackward ? gate() * Memory::kWidth : 0) + first_source()],
          tile.count, &shared_.products[warp()][0][0]);
      __syncthreads();
      RunCells(tile, items, n, step, row);
    }
  }

  template <int kItems>
  __device__ void RunCells(Tile tile, Item (&items)[kItems], int n, int step, int row) {
    Bf16 sent[kItems][Thread::kSent];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      Products products;
#pragma unroll
      for (int w = 0; w < kWarps; ++w) {
        products[w] = shared_.products[w][StreamOf(tile, i)][threadIdx.x % kCells];
      }
      // A thread beyond the layer's last cell sends something too, but all weights from it are 0.
      thread_.Compute(items[i], HasStream(tile, i), step, products, op_.clips, sent[i]);
    }
    mailbox_.Send(n, tile, sent);
    // Last, because the other blocks are waiting for the rest.
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (has_cell() && HasStream(tile, i))
        thread_.Store(items[i], row + StreamOf(tile, i), sent[i]);
    }
  }

  const LstmSequenceOp& op_;
  const LstmMemory& memory_;
  Memory& shared_;
  Mailbox<Memory, Thread::kSent> mailbox_;
  Thread thread_;
  ResidentMatrix<kCells, Memory::kWidth / 2> weights_;
};

// The grid is the blocks of a group, by the groups, by the directions.
template <int kTiling, typename Thread>
__global__ void __launch_bounds__(kThreads, 1)
    SequenceKernel(const __grid_constant__ LstmSequenceOp op) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
  extern __shared__ Packet shared[];
  Block<kTiling, Thread>(op, reinterpret_cast<BlockMemory<kTiling, Thread::kSent>&>(*shared)).Run();
#else
  __trap();  // PlanLstm refuses these cards
#endif
}

template <int kTiling, typename Thread>
void Launch(CudaStream& stream, LstmSequenceOp op) {
  using Memory = BlockMemory<kTiling, Thread::kSent>;
  static_assert(sizeof(Memory) <= kLstmTilings[kTiling].SharedBytes(Memory::kStreams));
  for (float* limit : {&op.clips.cell, &op.clips.gate_diff, &op.clips.cell_diff}) {
    if (*limit <= 0) *limit = INFINITY;
  }
  const int shared_bytes = Memory::Bytes(op.plan.tile_streams);
  const auto kernel = SequenceKernel<kTiling, Thread>;
  // The allowance only grows, since graphs with larger tiles may still be in use.
  cudaFuncAttributes attributes{};
  CheckCuda(cudaFuncGetAttributes(&attributes, kernel), "loading an LSTM kernel");
  CheckCuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 std::max(shared_bytes, attributes.maxDynamicSharedSizeBytes)),
            "reserving shared memory");

  // Blocks that wait for each other must all be on the card at once, even beside another process.
  cudaLaunchAttribute together{.id = cudaLaunchAttributeCooperative};
  together.val.cooperative = op.plan.group_blocks > 1 ? 1 : 0;
  const cudaLaunchConfig_t config{
      .gridDim = dim3(op.plan.group_blocks, op.plan.groups, op.direction_count),
      .blockDim = kThreads,
      .dynamicSmemBytes = static_cast<size_t>(shared_bytes),
      .stream = stream.handle(),
      .attrs = &together,
      .numAttrs = 1};
  CheckCuda(cudaLaunchKernelEx(&config, kernel, op), "launching an LSTM kernel");
}

template <typename Thread, size_t... kTilings>
void LaunchPlanned(CudaStream& stream, const LstmSequenceOp& op, std::index_sequence<kTilings...>) {
  constexpr std::array kLaunchers = {Launch<kTilings, Thread>...};
  kLaunchers.at(op.plan.tiling)(stream, op);
}

constexpr auto kAllTilings = std::make_index_sequence<kLstmTilings.size()>();

}  // namespace

void LstmSequence::RunCuda(CudaStream& stream) const {
  LaunchPlanned<ForwardThread>(stream, *this, kAllTilings);
}

void DiffLstmSequence::RunCuda(CudaStream& stream) const {
  LaunchPlanned<BackwardThread>(stream, *this, kAllTilings);
}

}  // namespace doppio
