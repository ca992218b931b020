// A stack of one-directional LSTM layers in one launch. With few streams, a layer leaves most of
// the card idle, and the layer above needs only its step n to run its own step n.
//
// The launch is a pipeline of stages: the layers, as in lstm-sequence.cu, and between each two a
// link, which multiplies by the upper one's input weights. Those have the shape of the recurrent
// ones, so all stages have the same blocks, and a thread hands its results to the thread in the
// same place of the next stage. Every such message has memory of its own, so no stage waits for a
// later one.
#include <bit>

#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/cuda/lstm-gather.cuh"
#include "cumatrix/cuda/lstm-scatter.cuh"
#include "cumatrix/cuda/lstm-threads.cuh"
#include "cumatrix/cuda/stamps.cuh"
#include "cumatrix/ops/lstm-wavefront.h"

// The kernels are empty for older cards, which leaves their parts unused.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#pragma nv_diag_suppress 177
#endif

namespace doppio {
namespace {

static_assert(sizeof(Packet) == LstmWavefrontOp::kMessageBytes);

/// A message's tag is in its first word, where it costs a float the last bit.
__device__ Packet MessageOf(const Gates& gates) { return std::bit_cast<Packet>(gates); }
__device__ Packet MessageOf(float m_diff) { return {0, __float_as_uint(m_diff)}; }
__device__ Packet MessageOf(const Bf16 (&m)[1]) { return {0, m[0].bits}; }
__device__ Packet MessageOf(const Bf16 (&a)[4]) {
  return {0, a[0].bits | unsigned{a[1].bits} << 16, a[2].bits | unsigned{a[3].bits} << 16};
}

template <int kTiling, bool kIsBackward>
class Stage {
 public:
  using Layout = BlockLayout<kTiling>;
  using Thread =
      std::conditional_t<kIsBackward, BackwardThread</*kProjects=*/false>, ForwardThread>;
  using Recurrence = std::conditional_t<kIsBackward, Scatter<kTiling>, Gather<kTiling, false>>;
  using Memory = typename Recurrence::Memory;

  __device__ Stage(const LstmWavefrontOp& op, Packet* messages, Memory& shared)
      : op_(op), messages_(messages), recurrence_(op, shared) {
    const int first = blockIdx.y * op.plan.group_streams;
    tile_ = {int(blockIdx.y), first, min(op.plan.group_streams, op.sequences.streams() - first)};
    recurrence_.Begin(tile_);
  }

  __device__ void RunLayer() const {
    const LstmWavefrontOp::Layer& layer = op_.layers[blockIdx.z / 2];
    Thread thread(layer.memory, cell());
    auto item = thread.Begin(RowOf(0), op_.sequences.Length(tile_.first + stream(), op_.rows()));
    for (int n = 0, steps = Steps(); n < steps; ++n) {
      const int row = RowOf(n);
      thread.Load(item, row);
      if (n > 0) recurrence_.Request(n - 1, tile_);
      if (!IsFirst()) Take(Receive(row), n, item);
      if (n > 0) recurrence_.Await(n - 1, tile_);
      __syncthreads();
      thread.Prefetch(RowOf(min(n + kStepsAhead, steps - 1)));
      recurrence_.template Prepare<1>(tile_);
      Bf16 sent[1][Thread::kSent];
      thread.Compute(item, HasStream(), n, recurrence_.ProductFor(stream()), layer.clips, sent[0]);
      recurrence_.template Send<1>(n, tile_, sent);
      if (!IsLast()) PassOn(row, MessageOf(sent[0]));
      if (IsReal()) thread.Store(item, row, sent[0]);
    }
    if (IsReal()) thread.Finish(tile_.first + stream(), cell());
  }

  /// As in a layer, the product for one step's values comes in the next, so that the wait for the
  /// exchange and that for the message overlap.
  __device__ void RunLink() const {
    for (int n = 0, steps = Steps(); n <= steps; ++n) {
      if (n > 0) recurrence_.Request(n - 1, tile_);
      const Packet message = n < steps ? Receive(RowOf(n)) : Packet{};
      if (n > 0) recurrence_.Await(n - 1, tile_);
      __syncthreads();
      recurrence_.template Prepare<1>(tile_);
      const auto product = recurrence_.ProductFor(stream());
      if (n < steps) {
        Bf16 sent[1][Thread::kSent];
#pragma unroll
        for (int i = 0; i < Thread::kSent; ++i)
          sent[0][i].bits = (i < 2 ? message.y : message.z) >> i % 2 * 16;
        recurrence_.template Send<1>(n, tile_, sent);
      }
      if (n > 0) PassOn(RowOf(n - 1), MessageOf(product));
    }
  }

 private:
  /// A thread that has no stream or no cell repeats the last one's work, and drops the result.
  __device__ bool HasStream() const { return int(Layout::slot()) < tile_.count; }
  __device__ bool IsReal() const { return HasStream() && int(Layout::cell()) < op_.cells(); }
  __device__ int stream() const { return min(int(Layout::slot()), tile_.count - 1); }
  __device__ int cell() const { return min(int(Layout::cell()), op_.cells() - 1); }

  __device__ int Steps() const { return op_.rows() / op_.sequences.streams(); }
  /// This thread's, of the step that comes n-th in this pass.
  __device__ int RowOf(int n) const {
    const int streams = op_.sequences.streams();
    return (kIsBackward ? op_.rows() - (n + 1) * streams : n * streams) + tile_.first + stream();
  }

  /// The stages before this one in the pass.
  __device__ static unsigned Place() {
    return kIsBackward ? gridDim.z - 1 - blockIdx.z : blockIdx.z;
  }
  __device__ static bool IsFirst() { return Place() == 0; }
  __device__ static bool IsLast() { return Place() + 1 == gridDim.z; }

  __device__ Packet* MessageFrom(unsigned place, int row) const {
    return messages_ + ((place * op_.rows() + row) * op_.cells() + cell());
  }
  __device__ Packet Receive(int row) const {
    Packet message[1];
    AwaitPackets<0>(MessageFrom(Place() - 1, row), 1, /*n=*/0, message);
    return message[0];
  }
  __device__ void PassOn(int row, Packet message) const {
    if (IsReal()) SendPacket(MessageFrom(Place(), row), message, /*n=*/0, /*tag_word=*/0);
  }

  /// A link's product takes the place of what the thread has loaded.
  __device__ void Take(Packet message, int n, typename Thread::Item& item) const {
    if constexpr (kIsBackward) {
      item.m_diff = __uint_as_float(message.y);
    } else {
      const Gates of_state = n == 0 && op_.sequences.carries_state ? item.state.gates : Gates{};
      item.state.gates = of_state + std::bit_cast<Gates>(message);
    }
  }

  const LstmWavefrontOp& op_;
  Packet* messages_;
  StreamTile tile_;
  Recurrence recurrence_;
};

// The grid is the blocks of a group, by the groups, by the stages.
template <int kTiling, bool kIsBackward>
__global__ void __launch_bounds__(LstmTiling::kThreads, 1)
    WavefrontKernel(Stamps stamps, const __grid_constant__ LstmWavefrontOp op, Packet* messages) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
  const Stamper stamper(stamps);
  extern __shared__ Packet shared[];
  using Own = Stage<kTiling, kIsBackward>;
  const Own stage(op, messages, reinterpret_cast<typename Own::Memory&>(*shared));
  blockIdx.z % 2 == 0 ? stage.RunLayer() : stage.RunLink();
#else
  __trap();  // PlanLstm refuses these cards
#endif
}

template <int kTiling, bool kIsBackward>
void Launch(CudaStream& stream, LstmWavefrontOp op) {
  if constexpr (SuitsWavefront(kLstmTilings[kTiling])) {
    for (LstmWavefrontOp::Layer& layer : op.layers) layer.clips = FastMath::Limits(layer.clips);
    std::byte* const messages =
        op.exchange.data() + op.stages() * op.plan.ExchangeBytes(kIsBackward);
    stream.Launch(WavefrontKernel<kTiling, kIsBackward>,
                  LaunchShape{.grid = dim3(op.plan.group_blocks, op.plan.groups, op.stages()),
                              .block = LstmTiling::kThreads,
                              .shared_bytes =
                                  Stage<kTiling, kIsBackward>::Memory::Bytes(op.plan.tile_streams),
                              .start = Start::kAllAtOnce},
                  op, reinterpret_cast<Packet*>(messages));
  } else {
    Fail("a GPU needs a plan for the wavefront");
  }
}

}  // namespace

void LstmWavefront::RunCuda(CudaStream& stream) const {
  WithTiling(plan, [&](auto tiling) { Launch<tiling(), /*kIsBackward=*/false>(stream, *this); });
}

void DiffLstmWavefront::RunCuda(CudaStream& stream) const {
  WithTiling(plan, [&](auto tiling) { Launch<tiling(), /*kIsBackward=*/true>(stream, *this); });
}

}  // namespace doppio
