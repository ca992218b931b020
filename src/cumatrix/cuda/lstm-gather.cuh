// The recurrent product of a persistent LSTM kernel, by gathering: a block has the weights *into*
// its cells, and receives what every cell of the layer sent.
//
// The eight warps hold those weights, a warp for each gate and each half of the layer, and leave
// their partial products in shared memory. A layer that fits one block sends to that memory too.
#pragma once

#include "cumatrix/cuda/lstm-exchange.cuh"
#include "cumatrix/cuda/lstm-warp-sums.cuh"
#include "cumatrix/cuda/resident-matrix.cuh"

namespace doppio {

template <int kTiling, bool kIsBackward>
class Gather {
  using Layout = BlockLayout<kTiling>;
  static constexpr int kSent = kIsBackward ? 4 : 1;
  using Weights = ResidentMatrix<Layout::kCells, Layout::kWidth / 2, /*kTransposed=*/kIsBackward>;
  static constexpr int kReceivedPitch = Weights::PitchFor(kSent * Layout::kWidth);
  static constexpr int kMostItems = Layout::kStreams / Layout::kSlots;
  static_assert(Layout::kIsAlone || !kIsBackward, "scattering moves fewer bytes");

 public:
  /// The paddings put the rows that a warp reads together in other banks.
  struct alignas(Packet) Memory {
    /// Only the rows of `received` that a tile uses exist.
    static constexpr int Bytes(int tile_streams) {
      return sizeof(Memory) - (Layout::kStreams - tile_streams) * sizeof(received[0]);
    }

    typename Weights::Overflow weights[Layout::kWarps];
    WarpSums<Layout> sums;
    Bf16 outgoing[kMostItems][Layout::kThreads + 4 * kPacketValues];
    Bf16 received[Layout::kStreams][kReceivedPitch];  // kWidth values for each that a cell sends
  };

  template <typename Op>
  __device__ Gather(const Op& op, Memory& shared)
      : shared_(shared),
        exchange_(op.exchange.data(), blockIdx.z, op.sequences.streams(), [](unsigned index) {
          return index < gridDim.x * Layout::kCells / kPacketValues;
        }) {
    // Forwards the rows of a warp's weights are its block's cells, and backwards the columns are.
    const auto all = op.WeightsOf(blockIdx.z).template stored<Bf16>();
    const auto of_gate = all.RowRange(gate() * (all.rows() / 4), all.rows() / 4);
    weights_.Load(of_gate, Layout::first_cell(), first_source(), shared.weights[Layout::warp()]);
  }

  /// Nothing comes before the first step, nor ever from cells that no block has.
  __device__ void Begin(StreamTile tile) const {
    for (int i = threadIdx.x; i < tile.count * kPitch; i += Layout::kThreads) packets()[i] = {};
  }
  __device__ void End(StreamTile /*tile*/) const {}

  __device__ void Request(int n, StreamTile tile) const {
    if constexpr (!Layout::kIsAlone)
      exchange_.template Request<Layout::kWarps, kPitch>(n, tile.first, tile.count, packets());
  }
  __device__ void Await(int n, StreamTile tile) const {
    if constexpr (!Layout::kIsAlone)
      exchange_.template Await<Layout::kWarps, kPitch>(n, tile.first, tile.count, packets());
  }

  template <int kOctets>
  __device__ void Prepare(StreamTile tile) const {
    const auto sums = weights_.template Multiply<kOctets, kReceivedPitch>(
        shared_.weights[Layout::warp()],
        &shared_.received[0][(kIsBackward ? gate() * Layout::kWidth : 0) + first_source()],
        tile.count);
    shared_.sums.template Store<Weights, kOctets>(sums, tile);
  }

  __device__ auto ProductFor(int stream) const {
    return shared_.sums.template Of<kIsBackward>(stream);
  }

  template <int kOctets, int kItems>
  __device__ void Send(int n, StreamTile tile, const Bf16 (&values)[kItems][kSent]) const {
    if constexpr (Layout::kIsAlone) {
      if (Layout::slot() >= unsigned(tile.count)) return;
#pragma unroll
      for (int v = 0; v < kSent; ++v) {
        shared_.received[Layout::slot()][v * Layout::kWidth + Layout::own_cell()] = values[0][v];
      }
    } else {
#pragma unroll
      for (int i = 0; i < kItems; ++i) shared_.outgoing[i][threadIdx.x] = values[i][0];
      __syncwarp();
      // Eight neighbouring threads have made a packet for each item, and the first ones send them.
      const unsigned i = threadIdx.x % kPacketValues;
      const unsigned stream = Layout::slot() + i * Layout::kSlots;
      if (i >= kItems || stream >= unsigned(tile.count)) return;
      exchange_.Send(n, tile.first + stream, Layout::cell() / kPacketValues,
                     reinterpret_cast<const Packet&>(shared_.outgoing[i][threadIdx.x - i]));
    }
  }

 private:
  static constexpr int kPitch = kReceivedPitch / kPacketValues;

  __device__ static int gate() { return Layout::warp() / 2; }
  __device__ static int first_source() { return Layout::warp() % 2 * (Layout::kWidth / 2); }
  __device__ Packet* packets() const { return reinterpret_cast<Packet*>(shared_.received); }

  Memory& shared_;
  Exchange<Layout::kWidth / kPacketValues> exchange_;
  Weights weights_;
};

}  // namespace doppio
