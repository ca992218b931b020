// The backward product of a persistent LSTM kernel, by scattering: a block has the weights *out of*
// its gates, and sends every cell of the layer its part of that cell's sum.
//
// Gathering would bring each block four values for each cell, and the exchange would take half of a
// step. This way it gets as many as in the forward pass. The parts travel as bfloat16, which errs
// as much as rounding the gates' derivatives does, and are added up in a fixed order.
//
// The layer's cells are taken in units of 32, which the warps share out. What the tensor cores
// leave in a lane is a packet: four cells of a unit, for a pair of streams.
#pragma once

#include "cumatrix/cuda/lstm-block.cuh"
#include "cumatrix/cuda/lstm-exchange.cuh"
#include "cumatrix/cuda/resident-matrix.cuh"

namespace doppio {

template <int kTiling>
class Scatter {
  using Layout = BlockLayout<kTiling>;
  static constexpr int kUnit = LstmTiling::kUnitCells;
  static constexpr int kUnits = Layout::kWidth / kUnit;
  static constexpr int kSources = Layout::kWidth / Layout::kCells;
  static constexpr int kUnitPackets = 2 * kUnit / kPacketValues;
  static constexpr int kDepth = 4 * Layout::kCells;
  // The 25th unit of 800 cells is a spare, which lives in shared memory and is not one warp's.
  static constexpr bool kHasSpare = kUnits % Layout::kWarps == 1;
  static constexpr int kWarpUnits = CeilDiv(kUnits - (kHasSpare ? 1 : 0), Layout::kWarps);
  using Weights =
      ResidentMatrix<kWarpUnits * kUnit, kDepth, /*kTransposed=*/true, /*kMostInRegisters=*/32>;
  using Spare = ResidentMatrix<kUnit, kDepth, /*kTransposed=*/true, /*kMostInRegisters=*/0>;
  static constexpr int kGatePitch = Weights::PitchFor(kDepth);

 public:
  struct alignas(Packet) Memory {
    /// Only the pairs of `received` that a tile uses exist.
    static constexpr int Bytes(int tile_streams) {
      return sizeof(Memory) - (Layout::kStreams - tile_streams) / 2 * sizeof(received[0]);
    }

    typename Weights::Overflow weights[Layout::kWarps];
    std::array<typename Spare::Overflow, kHasSpare ? 1 : 0> spare;
    alignas(Packet) Bf16 gates[Layout::kStreams][kGatePitch];
    Bf16 received[Layout::kStreams / 2][kSources][kUnit][2];
  };

  __device__ Scatter(const LstmSequenceOp& op, Memory& shared)
      : shared_(shared),
        pairs_(op.plan.tile_pairs()),
        exchange_(op.exchange.data(), blockIdx.z, op.plan.tiles() * kUnits * pairs_,
                  [](unsigned index) { return index < gridDim.x * kUnitPackets; }) {
    const auto gates = op.directions[blockIdx.z].recurrent.stored<Bf16>();
    if (kHasSpare && Layout::warp() == 0) {
      Spare().template Load<4>(gates, (kUnits - 1) * kUnit, Layout::first_cell(), shared.spare[0]);
    }
    weights_.template Load<4>(gates, first_unit() * kUnit, Layout::first_cell(),
                              shared.weights[Layout::warp()]);
  }

  /// Nothing comes before the first step, nor ever from blocks that don't exist.
  __device__ void Clear(StreamTile tile) const {
    for (int i = threadIdx.x; i < CeilDiv(tile.count, 2) * kPitch; i += Layout::kThreads)
      packets()[i] = {};
  }

  __device__ void Receive(int n, StreamTile tile) const {
    exchange_.template Receive<Layout::kWarps, kPitch>(
        n, FirstRow(tile, Layout::first_cell() / kUnit), (tile.count + 1) / 2, packets());
  }

  template <int kOctets>
  __device__ void Prepare(StreamTile /*tile*/) const {}

  __device__ float ProductFor(int stream) const {
    const unsigned cell = Layout::cell() % kUnit;
    const unsigned place = cell / 8 * 8 + cell % 2 * 4 + cell % 8 / 2;  // undoes RowOf()
    float sums[4] = {};
#pragma unroll
    for (int source = 0; source < kSources; ++source) {
      sums[source % 4] += ToFloat(shared_.received[stream / 2][source][place][stream % 2]);
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  template <int kOctets, int kItems>
  __device__ void Send(int n, StreamTile tile, const Bf16 (&values)[kItems][4]) const {
#pragma unroll
    for (int j = 0; j < 4 * kItems; ++j) {
      shared_.gates[Layout::slot() + j / 4 * Layout::kSlots]
                   [j % 4 * Layout::kCells + Layout::own_cell()] = values[j / 4][j % 4];
    }
    __syncthreads();
    if (const int first = 8 * Layout::warp(); kHasSpare && first < tile.count) {
      const auto sums = Spare().template Multiply<1, kGatePitch>(
          shared_.spare[0], shared_.gates[first], tile.count - first);
      SendUnit(n, tile, kUnits - 1, first, sums[0][0], sums[0][1]);
    }
    if (!Exists(first_unit())) return;
    const auto sums = weights_.template Multiply<kOctets, kGatePitch>(
        shared_.weights[Layout::warp()], shared_.gates[0], tile.count);
#pragma unroll
    for (int i = 0; i < kOctets * kWarpUnits; ++i) {
      const int o = i / kWarpUnits;
      const int u = i % kWarpUnits;
      SendUnit(n, tile, first_unit() + u, 8 * o, sums[o][2 * u], sums[o][2 * u + 1]);
    }
  }

 private:
  static constexpr int kPitch = kSources * kUnitPackets;

  __device__ static int first_unit() { return Layout::warp() * kWarpUnits; }
  __device__ static bool Exists(int unit) {
    return unit * kUnit < static_cast<int>(gridDim.x) * Layout::kCells;
  }
  __device__ Packet* packets() const { return reinterpret_cast<Packet*>(shared_.received); }
  /// The exchange has a row for each pair of streams of each unit.
  __device__ int FirstRow(StreamTile tile, int unit) const {
    return (tile.index * kUnits + unit) * pairs_;
  }

  /// `upper` and `lower` are the unit's two tiles, for eight streams from `first`.
  __device__ void SendUnit(int n, StreamTile tile, int unit, int first,
                           const std::array<float, 4>& upper,
                           const std::array<float, 4>& lower) const {
    const auto word = [](float low, float high) {
      uint32_t both = 0;
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
      return both;
    };
    const Packet packet = {word(upper[0], upper[1]), word(upper[2], upper[3]),
                           word(lower[0], lower[1]), word(lower[2], lower[3])};
    const int pair = first / 2 + Layout::lane() % 4;
    if (2 * pair >= tile.count || !Exists(unit)) return;
    exchange_.Send(n, FirstRow(tile, unit) + pair, blockIdx.x * kUnitPackets + Layout::lane() / 4,
                   packet);
  }

  Memory& shared_;
  int pairs_;
  Exchange<kPitch> exchange_;
  Weights weights_;
};

}  // namespace doppio
