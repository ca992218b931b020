// The backward product of a persistent LSTM kernel, by scattering: a block has the weights *out of*
// its gates, and sends every cell of the layer its part of that cell's sum.
//
// Gathering would bring each block four values for each cell, and the exchange would take half of a
// step. This way it gets as many as in the forward pass. The parts are added up in a fixed order.
#pragma once

#include "cumatrix/cuda/lstm-unit-products.cuh"

namespace doppio {

template <int kTiling>
class Scatter {
  using Layout = BlockLayout<kTiling>;
  using Products = UnitProducts<Layout, 4, /*kTransposed=*/true, LstmTiling::kScatterRegisterBytes>;
  static constexpr int kBlocks = Layout::kWidth / Layout::kCells;
  /// From one block to another, for a pair of streams.
  static constexpr int kBlockPackets = 2 * Layout::kCells / kPacketValues;

 public:
  struct alignas(Packet) Memory {
    /// Only the pairs of `received` that a tile uses exist.
    static constexpr int Bytes(int tile_streams) {
      return sizeof(Memory) - (Layout::kStreams - tile_streams) / 2 * sizeof(received[0]);
    }

    typename Products::Memory products;
    Bf16 received[Layout::kStreams / 2][kBlocks][Layout::kCells][2];
  };

  template <typename Op>
  __device__ Scatter(const Op& op, Memory& shared)
      : shared_(shared),
        pairs_(op.plan.tile_pairs()),
        exchange_(op.exchange.data(), blockIdx.z, op.plan.tiles() * kBlocks * pairs_,
                  [](unsigned index) { return index < gridDim.x * kBlockPackets; }),
        products_(op.WeightsOf(blockIdx.z), (gridDim.x * Layout::kCells + kUnit - 1) / kUnit,
                  shared.products) {}

  /// Nothing comes before the first step, nor ever from blocks that don't exist.
  __device__ void Begin(StreamTile tile) const {
    for (int i = threadIdx.x; i < CeilDiv(tile.count, 2) * kPitch; i += Layout::kThreads)
      packets()[i] = {};
  }
  __device__ void End(StreamTile /*tile*/) const {}

  __device__ void Request(int n, StreamTile tile) const {
    exchange_.template Request<Layout::kWarps, kPitch>(n, FirstRow(tile, blockIdx.x),
                                                       (tile.count + 1) / 2, packets());
  }
  __device__ void Await(int n, StreamTile tile) const {
    exchange_.template Await<Layout::kWarps, kPitch>(n, FirstRow(tile, blockIdx.x),
                                                     (tile.count + 1) / 2, packets());
  }

  template <int kOctets>
  __device__ void Prepare(StreamTile /*tile*/) const {}

  __device__ float ProductFor(int stream) const {
    const unsigned cell = Layout::own_cell();
    const unsigned place = cell / 8 * 8 + cell % 2 * 4 + cell % 8 / 2;  // undoes RowOf()
    float sums[4] = {};
#pragma unroll
    for (int source = 0; source < kBlocks; ++source) {
      sums[source % 4] += ToFloat(shared_.received[stream / 2][source][place][stream % 2]);
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  template <int kOctets, int kItems>
  __device__ void Send(int n, StreamTile tile, const Bf16 (&values)[kItems][4]) const {
    const unsigned number = Layout::lane() / 4;
    const unsigned own = blockIdx.x * kBlockPackets;  // in a row
    products_.template Multiply<kOctets>(
        tile, values,
        {.first =
             exchange_.At(n, FirstRow(tile, number / kBlockPackets), own + number % kBlockPackets),
         .unit_stride = unsigned(kUnitPackets / kBlockPackets * pairs_ * kPitch),
         .pair_stride = kPitch,
         .n = n,
         .tag_word = exchange_.TagWord(own)});
  }

 private:
  static constexpr int kPitch = kBlocks * kBlockPackets;

  __device__ Packet* packets() const { return reinterpret_cast<Packet*>(shared_.received); }
  /// The exchange has a row for each pair of streams of each block.
  __device__ int FirstRow(StreamTile tile, int block) const {
    return (tile.index * kBlocks + block) * pairs_;
  }

  Memory& shared_;
  int pairs_;
  Exchange<kPitch> exchange_;
  Products products_;
};

}  // namespace doppio
