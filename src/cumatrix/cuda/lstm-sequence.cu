// The persistent LSTM kernels: one launch runs all steps of both directions.
//
// A step is too small to hide a launch or a read of the weights, so the weights stay in registers.
// Each block owns a few cells. Its eight warps hold those cells' weights: a warp for each gate and
// each half of the layer. For each step, and each tile of a few streams, the block
//   1. receives what all blocks of its group sent at the step before;
//   2. multiplies that by its weights, and leaves the eight partial products in shared memory;
//   3. gives each thread one cell of one stream, to add the products up and run the cell;
//   4. sends the results on: m forwards, and the four gates' derivatives backwards.
// A layer that fits one block sends to its own shared memory, and takes a third of the time.
#include <utility>

#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/cuda/lstm-exchange.cuh"
#include "cumatrix/cuda/resident-matrix.cuh"
#include "cumatrix/ops/lstm-sequence.h"

namespace doppio {
namespace {

constexpr int kThreads = LstmTiling::kThreads;
constexpr int kWarps = kThreads / kWarpSize;

/// One instruction each, and good to 11 bits, which is more than the operands of mixed precision.
struct FastCurves {
  __device__ static float Tanh(float x) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
  }
  __device__ static float Sigmoid(float x) { return 0.5F + 0.5F * Tanh(0.5F * x); }
};

/// The cell and the step that a thread works on.
struct Place {
  int cell;
  int stream;
  int step;
  int row;
};

/// The eight warps' products for one thread: two halves of the depth for each gate.
using Products = float[kWarps];

/// Brings a value from memory to L2, a few steps before it is needed.
__device__ void Prefetch(const float& value) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(&value));
}

__device__ void PrefetchGates(const LstmMemory& memory, int row, int cell) {
  memory.ForEachGate({}, cell, [&](int column, float) { Prefetch(memory.gates(row, column)); });
}

/// One thread's part in the forward pass.
class Forward {
 public:
  static constexpr bool kIsBackward = false;
  static constexpr int kSent = 1;

  __device__ Forward(const LstmSequenceOp& op, const LstmMemory& memory, int cell)
      : op_(op),
        memory_(memory),
        bias_(memory.BiasAt(cell)),
        peepholes_(memory.PeepholesAt(cell)) {}

  __device__ void PrefetchRow(int row, int cell) const { PrefetchGates(memory_, row, cell); }

  __device__ void Load(const Place& at) {
    state_.gates = memory_.GatesAt(at.row, at.cell);
    state_.c = memory_.c_before(at.row, at.cell);
    length_ = op_.sequences.Length(at.stream, op_.rows());
  }

  __device__ void Compute(const Place& at, const Products& p, float (&sent)[kSent]) {
    const Gates recurrent = {p[0] + p[1], p[2] + p[3], p[4] + p[5], p[6] + p[7]};
    state_ = CellForward<FastCurves>(state_.gates + bias_ + recurrent, state_.c, peepholes_,
                                     op_.clips, at.step < length_);
    sent[0] = state_.m;
  }

  __device__ void Store(const Place& at) const { memory_.StoreState(at.row, at.cell, state_); }
  __device__ void Finish(int /*stream*/, int /*cell*/) const {}

 private:
  const LstmSequenceOp& op_;
  const LstmMemory& memory_;
  Gates bias_;
  Peepholes peepholes_;
  CellState state_;
  int length_;
};

/// The same for the backward pass.
class Backward {
 public:
  static constexpr bool kIsBackward = true;
  static constexpr int kSent = 4;

  __device__ Backward(const LstmSequenceOp& op, const LstmMemory& memory, int cell)
      : op_(op), memory_(memory), peepholes_(memory.PeepholesAt(cell)) {}

  __device__ void PrefetchRow(int row, int cell) const {
    PrefetchGates(memory_, row, cell);
    Prefetch(memory_.c_before(row, cell));
    Prefetch(memory_.m_diff(row, cell));
  }

  __device__ void Load(const Place& at) { trace_ = memory_.TraceAt(at.row, at.stream, at.cell); }

  __device__ void Compute(const Place& /*at*/, const Products& p, float (&sent)[kSent]) {
    trace_.m_diff += ((p[0] + p[1]) + (p[2] + p[3])) + ((p[4] + p[5]) + (p[6] + p[7]));
    diffs_ = CellBackward<FastCurves>(trace_, peepholes_, op_.clips, sums_);
    sent[0] = diffs_.a.g;
    sent[1] = diffs_.a.i;
    sent[2] = diffs_.a.f;
    sent[3] = diffs_.a.o;
  }

  __device__ void Store(const Place& at) const {
    memory_.c_diff(at.stream, at.cell) = diffs_.c_before;
    memory_.ForEachGate(diffs_.a, at.cell, [&](int column, float value) {
      memory_.gates.rounded()(at.row, column) = ToBf16(value);
    });
  }
  __device__ void Finish(int stream, int cell) const { memory_.AddSums(stream, cell, sums_); }

 private:
  const LstmSequenceOp& op_;
  const LstmMemory& memory_;
  Peepholes peepholes_;
  CellTrace trace_;
  CellDiffs diffs_;
  CellSums sums_{};
};

/// A block's shared memory. The paddings put the rows that a warp reads together in other banks.
template <int kTiling, int kSent>
struct alignas(Packet) BlockMemory {
  static constexpr int kCells = kLstmTilings[kTiling].block_cells;
  static constexpr int kWidth = kLstmTilings[kTiling].width;
  static constexpr int kStreams = kLstmTilings[kTiling].tile_streams();
  static constexpr int kReceivedPitch = kSent * kWidth + kPacketValues;
  static constexpr int kProductPitch = kCells + 4;

  Bf16 received[kStreams][kReceivedPitch];  // a block of kWidth for each value that a cell sends
  Bf16 outgoing[kSent][kThreads];
  float products[kWarps][kStreams][kProductPitch];
};

/// Steps 1 and 4: what one block receives and sends.
template <typename Memory, int kSent>
class Mailbox {
 public:
  __device__ Mailbox(const LstmSequenceOp& op, Memory& shared)
      : shared_(shared), exchange_(op.exchange.data(), blockIdx.z, op.sequences.streams()) {
    auto* words = reinterpret_cast<uint32_t*>(shared.received);
    for (int i = threadIdx.x; i < sizeof(shared.received) / 4; i += kThreads) words[i] = 0;
  }

  __device__ void Receive(int n, int first_stream, int streams) const {
    if constexpr (!kIsAlone) {
      const unsigned sent_packets = gridDim.x * kCells / kPacketValues;
      exchange_.Receive(n, first_stream, streams, reinterpret_cast<Packet*>(shared_.received),
                        Memory::kReceivedPitch / kPacketValues,
                        [&](unsigned index) { return index % kWidthPackets < sent_packets; });
    }
  }

  /// Whole warps must call this.
  __device__ void Send(int n, int first_stream, int streams, const float (&values)[kSent]) const {
#pragma unroll
    for (int i = 0; i < kSent; ++i) {
      (kIsAlone ? shared_.received[threadIdx.x / kCells][i * Memory::kWidth + threadIdx.x % kCells]
                : shared_.outgoing[i][threadIdx.x]) = ToBf16(values[i]);
    }
    if constexpr (!kIsAlone) {
      // Eight neighbouring threads make a packet for each value, and the i-th sends the i-th.
      __syncwarp();
      const int i = threadIdx.x % kPacketValues;
      const int owner = threadIdx.x - i;
      if (i >= kSent || owner / kCells >= streams) return;
      exchange_.Send(n, first_stream + owner / kCells,
                     i * kWidthPackets + (blockIdx.x * kCells + owner % kCells) / kPacketValues,
                     reinterpret_cast<const Packet&>(shared_.outgoing[i][owner]));
    }
  }

 private:
  static constexpr int kCells = Memory::kCells;
  static constexpr bool kIsAlone = kCells == Memory::kWidth;
  static constexpr int kWidthPackets = Memory::kWidth / kPacketValues;

  Memory& shared_;
  Exchange<kSent * kWidthPackets> exchange_;
};

template <int kTiling, typename Pass>
__device__ void RunSequence(const LstmSequenceOp& op) {
  using Memory = BlockMemory<kTiling, Pass::kSent>;
  constexpr int kCells = Memory::kCells;
  constexpr int kHalf = Memory::kWidth / 2;
  constexpr int kStepsAhead = 4;
  extern __shared__ Packet shared_packets[];
  auto& shared = reinterpret_cast<Memory&>(*shared_packets);

  const LstmMemory& memory = op.directions[blockIdx.z].memory;
  const int cells = memory.cells();
  const int streams = op.sequences.streams();
  const int steps = op.steps();

  // Forwards the warp's rows are its block's cells, and backwards its columns are.
  const int warp = threadIdx.x / kWarpSize;
  const int gate = warp / 2;
  const int first_source = warp % 2 * kHalf;
  ResidentMatrix<kCells, kHalf> weights;
  weights.template Load<Pass::kIsBackward>(
      op.directions[blockIdx.z].recurrent.rounded().RowRange(gate * cells, cells),
      blockIdx.x * kCells, first_source);
  const Bf16* sources =
      &shared.received[0][(Pass::kIsBackward ? gate * 2 * kHalf : 0) + first_source];

  // The group's streams form tiles of about one size.
  const int first_stream = blockIdx.y * op.plan.group_streams;
  const int end_stream = min(first_stream + op.plan.group_streams, streams);
  const int tiles = CeilDiv(end_stream - first_stream, Memory::kStreams);
  const int tile_streams = CeilDiv(end_stream - first_stream, tiles);
  const int slot = threadIdx.x / kCells;
  const int cell = blockIdx.x * kCells + threadIdx.x % kCells;

  Pass pass(op, memory, min(cell, cells - 1));
  const Mailbox<Memory, Pass::kSent> mailbox(op, shared);
  const auto step_at = [&](int n) {
    return memory.Step(Pass::kIsBackward ? steps - 1 - n : n, steps);
  };
  __syncthreads();

  for (int n = 0; n < steps; ++n) {
    for (int first = first_stream; first < end_stream; first += tile_streams) {
      const int count = min(tile_streams, end_stream - first);
      const bool has_cell = slot < count && cell < cells;
      const Place at{cell, first + slot, step_at(n), step_at(n) * streams + first + slot};
      if (has_cell) {
        pass.Load(at);  // arrives while the block multiplies
        if (n + kStepsAhead < steps)
          pass.PrefetchRow(step_at(n + kStepsAhead) * streams + at.stream, cell);
      }

      // At the first step, what was received is still all zeros.
      if (n > 0) mailbox.Receive(n - 1, first, count);
      __syncthreads();
      weights.template Multiply<Memory::kStreams, Memory::kReceivedPitch, Memory::kProductPitch>(
          sources, &shared.products[warp][0][0]);
      __syncthreads();

      float sent[Pass::kSent] = {};
      if (has_cell) {
        Products products;
#pragma unroll
        for (int w = 0; w < kWarps; ++w)
          products[w] = shared.products[w][slot][threadIdx.x % kCells];
        pass.Compute(at, products, sent);
      }
      mailbox.Send(n, first, count, sent);  // first, because the other blocks wait for it
      if (has_cell) pass.Store(at);
    }
  }
  if (slot < tile_streams && cell < cells) pass.Finish(first_stream + slot, cell);
}

// The grid is the blocks of a group, by the groups, by the directions.
template <int kTiling, typename Pass>
__global__ void __launch_bounds__(kThreads, 1)
    SequenceKernel(const __grid_constant__ LstmSequenceOp op) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
  RunSequence<kTiling, Pass>(op);
#else
  __trap();  // PlanLstm refuses these cards
#endif
}

template <int kTiling, typename Pass>
void Launch(CudaStream& stream, const LstmSequenceOp& op) {
  constexpr int kSharedBytes = sizeof(BlockMemory<kTiling, Pass::kSent>);
  static_assert(kSharedBytes <= kLstmTilings[kTiling].shared_bytes());
  const auto kernel = SequenceKernel<kTiling, Pass>;
  CheckCuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes),
            "reserving shared memory");

  // Blocks that wait for each other must all be on the card at once, even beside another process.
  cudaLaunchAttribute together{.id = cudaLaunchAttributeCooperative};
  together.val.cooperative = op.plan.group_blocks > 1 ? 1 : 0;
  const cudaLaunchConfig_t config{
      .gridDim = dim3(op.plan.group_blocks, op.plan.groups, op.direction_count),
      .blockDim = kThreads,
      .dynamicSmemBytes = kSharedBytes,
      .stream = stream.handle(),
      .attrs = &together,
      .numAttrs = 1};
  CheckCuda(cudaLaunchKernelEx(&config, kernel, op), "launching an LSTM kernel");
}

template <typename Pass, size_t... kTilings>
void LaunchPlanned(CudaStream& stream, const LstmSequenceOp& op, std::index_sequence<kTilings...>) {
  constexpr std::array kLaunchers = {Launch<kTilings, Pass>...};
  kLaunchers.at(op.plan.tiling)(stream, op);
}

constexpr auto kAllTilings = std::make_index_sequence<kLstmTilings.size()>();

}  // namespace

void LstmSequence::RunCuda(CudaStream& stream) const {
  LaunchPlanned<Forward>(stream, *this, kAllTilings);
}

void DiffLstmSequence::RunCuda(CudaStream& stream) const {
  LaunchPlanned<Backward>(stream, *this, kAllTilings);
}

}  // namespace doppio
