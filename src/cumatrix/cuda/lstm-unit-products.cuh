// A block's part of a product whose depth is spread over all blocks of a group: it multiplies the
// few values that its own cells give, and gets a partial sum for every fed-back value.
//
// Those are taken in units of 32, which the warps share out. What the tensor cores leave in a lane
// is a packet: four values of a unit, for a pair of streams. The parts travel as bfloat16, which
// errs as much as rounding the factors does.
#pragma once

#include "cumatrix/cuda/lstm-block.cuh"
#include "cumatrix/cuda/lstm-exchange.cuh"
#include "cumatrix/cuda/resident-matrix.cuh"

namespace doppio {

inline constexpr int kUnit = LstmTiling::kUnit;
/// For one pair of streams. Packets 2 q and 2 q + 1 have the values from 8 q on, in turn.
inline constexpr int kUnitPackets = 2 * kUnit / kPacketValues;

/// Where a lane's packets go. Lane l has packet l / 4 of each unit and pair of streams.
struct PartsDestination {
  Packet* first;  // for the first unit and pair
  unsigned unit_stride;
  unsigned pair_stride;
  int n;  // these two are for SendPacket()
  unsigned tag_word;
};

/// A cell gives kParts values, and the weights are as many matrices, one below the other. At most
/// kRegisterBytes of them stay in registers.
template <typename Layout, int kParts, bool kTransposed, int kRegisterBytes>
class UnitProducts {
  static constexpr int kDepth = kParts * Layout::kCells;
  static constexpr int kUnits = Layout::kWidth / kUnit;
  static constexpr int kWarpUnits =  // in registers
      std::min<int>(CeilDiv(kUnits, Layout::kWarps),
                    kRegisterBytes / (Layout::kWarps * kUnit * kDepth * sizeof(Bf16)));
  static constexpr int kFirstSpilled = std::min(kWarpUnits * Layout::kWarps, kUnits);
  static constexpr int kSpilled = kUnits - kFirstSpilled;
  using Kept = ResidentMatrix<std::max(kWarpUnits, 1) * kUnit, kDepth, kTransposed>;
  using Spilled = ResidentMatrix<kUnit, kDepth, kTransposed, /*kMostInRegisters=*/0,
                                 /*kInterleaved=*/true>;
  static constexpr int kPitch = Kept::PitchFor(kDepth);

 public:
  struct Memory {
    std::array<typename Spilled::Overflow, kSpilled> spilled;
    alignas(Packet) Bf16 values[Layout::kStreams][kPitch];
  };

  /// The layer has only `units` of them.
  __device__ UnitProducts(const Factor& factor, int units, Memory& shared)
      : shared_(shared), units_(units) {
    const auto weights = factor.stored<Bf16>();
    ForEachSpilled([&](int i) {
      Spilled().template Load<kParts>(weights, (kFirstSpilled + i) * kUnit, Layout::first_cell(),
                                      shared.spilled[i]);
    });
    if constexpr (kWarpUnits > 0) {
      typename Kept::Overflow none;
      kept_.template Load<kParts>(weights, first_unit() * kUnit, Layout::first_cell(), none);
    }
  }

  /// Multiplies each thread's `values`, and sends the sums.
  template <int kOctets, int kItems>
  __device__ void Multiply(StreamTile tile, const Bf16 (&values)[kItems][kParts],
                           PartsDestination to) const {
    to.first += Layout::lane() % 4 * to.pair_stride;
#pragma unroll
    for (int j = 0; j < kParts * kItems; ++j) {
      shared_.values[Layout::slot() + j / kParts * Layout::kSlots]
                    [j % kParts * Layout::kCells + Layout::own_cell()] =
          values[j / kParts][j % kParts];
    }
    __syncthreads();
    if constexpr (kWarpUnits > 0) {
      if (first_unit() >= units_) return;
      SendUnits<kOctets, kWarpUnits>(
          tile, first_unit(),
          kept_.template Multiply<kOctets, kPitch>({}, shared_.values[0], tile.count), to);
    }
    ForEachSpilled([&](int i) {
      SendUnits<kOctets, 1>(tile, kFirstSpilled + i,
                            Spilled().template Multiply<kOctets, kPitch>(
                                shared_.spilled[i], shared_.values[0], tile.count),
                            to);
    });
  }

 private:
  __device__ static int first_unit() { return Layout::warp() * kWarpUnits; }

  /// Those of this warp.
  template <typename Body>
  __device__ void ForEachSpilled(const Body& body) const {
#pragma unroll
    for (int first = 0; first < kSpilled; first += Layout::kWarps) {
      if (const int i = first + Layout::warp(); kFirstSpilled + i < units_) body(i);
    }
  }

  template <int kOctets, int kCount, typename Sums>
  __device__ void SendUnits(StreamTile tile, int first, const Sums& sums,
                            const PartsDestination& to) const {
    const auto word = [](float low, float high) {
      uint32_t both = 0;
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
      return both;
    };
#pragma unroll
    for (int i = 0; i < kOctets * kCount; ++i) {
      const int o = i / kCount;
      const int u = i % kCount;
      const std::array<float, 4>& upper = sums[o][2 * u];
      const std::array<float, 4>& lower = sums[o][2 * u + 1];
      const Packet packet = {word(upper[0], upper[1]), word(upper[2], upper[3]),
                             word(lower[0], lower[1]), word(lower[2], lower[3])};
      const int pair = 4 * o + Layout::lane() % 4;
      SendPacket(to.first + ((first + u) * to.unit_stride + 4 * o * to.pair_stride), packet, to.n,
                 to.tag_word, /*is_wanted=*/2 * pair < tile.count && first + u < units_);
    }
  }

  Memory& shared_;
  int units_;
  Kept kept_;
};

}  // namespace doppio
