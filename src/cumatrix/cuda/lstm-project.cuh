// Both products of a persistent LSTM kernel that keeps the projection in its loop. For C cells and
// a projection of P, that takes 5 C P weights where the folded form has 4 C C, but two exchanges.
//
// A block has its own cells' part of both matrices. Forwards it multiplies r by W_r, runs the
// cells, and multiplies their m by W_m, which gives its part of the next r. Backwards the two
// matrices change places, and r's derivative goes round. The parts are added up as in an
// all-reduce: each warp of the group adds a few of the values over all blocks, and sends the sums
// to every block.
#pragma once

#include <type_traits>

#include "cumatrix/cuda/fours.cuh"
#include "cumatrix/cuda/lstm-unit-products.cuh"
#include "cumatrix/cuda/lstm-warp-sums.cuh"

namespace doppio {

template <int kTiling, bool kIsBackward>
class Project {
  using Layout = BlockLayout<kTiling>;
  static constexpr int kSent = kIsBackward ? 4 : 1;
  /// Forwards a warp has a gate and half of r, and backwards an eighth of r.
  static constexpr int kSplits = kIsBackward ? Layout::kWarps : 2;
  using IntoCells =
      ResidentMatrix<Layout::kCells, Layout::kWidth / kSplits, /*kTransposed=*/kIsBackward,
                     /*kMostInRegisters=*/kIsBackward ? 0 : 36>;
  using OutOfCells = UnitProducts<Layout, kSent, /*kTransposed=*/kIsBackward,
                                  kIsBackward ? LstmTiling::kScatterRegisterBytes : 0>;
  static constexpr int kReceivedPitch = IntoCells::PitchFor(Layout::kWidth);

 public:
  struct alignas(Packet) Memory {
    /// Only the rows of `received` that a tile uses exist.
    static constexpr int Bytes(int tile_streams) {
      return sizeof(Memory) - (Layout::kStreams - tile_streams) * sizeof(received[0]);
    }

    typename IntoCells::Overflow into_cells[Layout::kWarps];
    typename OutOfCells::Memory out_of_cells;
    WarpSums<Layout> sums;
    Bf16 outgoing[Layout::kThreads];
    Bf16 received[Layout::kStreams][kReceivedPitch];
  };

  __device__ Project(const LstmSequenceOp& op, Memory& shared)
      : op_(op),
        shared_(shared),
        sums_(op.exchange.data(), blockIdx.z, op.sequences.streams(),
              [count = slices() * kSlice / kPacketValues](int index) { return index < count; }),
        out_of_cells_(kIsBackward ? recurrent() : projection().weights,
                      CeilDiv(projection().r.cols(), kUnit), shared.out_of_cells) {
    const int cells = op.directions[blockIdx.z].memory.cells();
    const auto weights = kIsBackward ? projection().weights.template stored<Bf16>()
                                     : recurrent().template stored<Bf16>().RowRange(
                                           Layout::warp() / 2 * cells, cells);
    into_cells_.Load(weights, Layout::first_cell(), first_source(),
                     shared.into_cells[Layout::warp()]);
  }

  /// Nothing comes before the first step, but for the derivative from the layer above.
  __device__ void Begin(StreamTile tile) const {
    for (int i = threadIdx.x; i < tile.count * kPitch; i += Layout::kThreads) packets()[i] = {};
    if constexpr (kIsBackward) {
      __syncthreads();
      Request(-1, tile);
      Await(-1, tile);
    }
  }
  __device__ void End(StreamTile tile) const {
    if constexpr (!kIsBackward) AddUp(op_.steps() - 1, tile);
  }

  __device__ void Request(int n, StreamTile tile) const { AddUp(n, tile); }
  __device__ void Await(int n, StreamTile tile) const {
    const int step = StepOfSums(n);
    sums_.template Request<Layout::kWarps, kPitch>(step, tile.first, tile.count, packets());
    sums_.template Await<Layout::kWarps, kPitch>(step, tile.first, tile.count, packets());
  }

  template <int kOctets>
  __device__ void Prepare(StreamTile tile) const {
    shared_.sums.template Store<IntoCells, kOctets>(
        into_cells_.template Multiply<kOctets, kReceivedPitch>(
            shared_.into_cells[Layout::warp()], &shared_.received[0][first_source()], tile.count),
        tile);
  }

  __device__ auto ProductFor(int stream) const {
    return shared_.sums.template Of<kIsBackward>(stream);
  }

  template <int kOctets, int kItems>
  __device__ void Send(int n, StreamTile tile, const Bf16 (&values)[kItems][kSent]) const {
    out_of_cells_.template Multiply<kOctets>(
        tile, values,
        {.first = PartsOf(n, tile) + (blockIdx.x * kUnitPackets + Layout::lane() / 4),
         .unit_stride = RowOffset(1, 0),
         .pair_stride = RowOffset(0, 1),
         .n = n,
         .tag_word = 0});
  }

 private:
  static constexpr int kPitch = kReceivedPitch / kPacketValues;
  /// A warp adds up so many values at a time, for a pair of streams: one for each lane.
  static constexpr int kSlice = kWarpSize / 2;
  static constexpr int kSlicePackets = kWarpSize / kPacketValues;  // from each block

  __device__ const Factor& recurrent() const { return op_.directions[blockIdx.z].recurrent; }
  __device__ const LstmSequenceOp::Projection& projection() const {
    return op_.projections[blockIdx.z];
  }
  __device__ int slices() const { return CeilDiv(projection().r.cols(), kSlice); }
  __device__ static int first_source() {
    return Layout::warp() % kSplits * (Layout::kWidth / kSplits);
  }
  __device__ Packet* packets() const { return reinterpret_cast<Packet*>(shared_.received); }
  /// Step n's parts give its own r, or the derivative of the r before it.
  __device__ static int StepOfSums(int n) { return kIsBackward ? n + 1 : n; }

  /// The parts lie behind the sums' slots, with a row for each unit and pair of streams. A row has
  /// kUnitPackets from each block.
  __device__ unsigned RowOffset(int unit, int pair) const {
    return (unit * op_.plan.tile_pairs() + pair) * gridDim.x * kUnitPackets;
  }
  __device__ Packet* PartsOf(int n, StreamTile tile) const {
    const size_t of_sums = 2 * gridDim.z * op_.sequences.streams() * Layout::kWidth / kPacketValues;
    const size_t slot = (tile.index * gridDim.z + blockIdx.z) * 2 + (n & 1);
    return reinterpret_cast<Packet*>(op_.exchange.data()) + of_sums +
           slot * RowOffset(Layout::kWidth / kUnit, 0);
  }

  /// Adds up this warp's slices of step n's parts, stores the sums, and sends them to all blocks.
  __device__ void AddUp(int n, StreamTile tile) const {
    const MixedView& result = kIsBackward ? projection().r_diff : projection().r;
    const bool ascends = op_.directions[blockIdx.z].memory.is_reverse == kIsBackward;
    const int step = ascends ? StepOfSums(n) : op_.steps() - 1 - StepOfSums(n);
    const unsigned lane = Layout::lane();
    // Neighbouring warps take the two halves of a unit, and so of the same lines of the cache.
    const int pairs = (tile.count + 1) / 2;
    const int first = (Layout::warp() / 2 * gridDim.x + blockIdx.x) * 2 + Layout::warp() % 2;
    int pair = 0;
    for (int slice = first;; slice += gridDim.x * Layout::kWarps) {
      for (; slice >= slices() && pair < pairs; slice -= slices()) ++pair;
      if (pair == pairs) return;
      // Where SumOfParts() leaves each value.
      const int stream = 2 * pair + lane / 4 % 2;
      const int place = lane % 4 / 2 * 8 + lane / 8 * 2 + lane % 2;
      const int row = step * op_.sequences.streams() + tile.first + stream;
      const int column = slice * kSlice + place;
      const bool exists = stream < tile.count && column < result.cols();

      float sum = kIsBackward && exists ? result(row, column) : 0;
      if (n >= 0) {
        sum += SumOfParts(
            n, PartsOf(n, tile) + (RowOffset(slice / 2, pair) + slice % 2 * kSlicePackets));
      }
      Bf16* const outgoing = shared_.outgoing + Layout::warp() * kWarpSize;
      outgoing[stream % 2 * kSlice + place] = ToBf16(sum);
      __syncwarp();
      if (const int sent = 2 * pair + lane / 2; lane < kSlicePackets && sent < tile.count) {
        sums_.Send(StepOfSums(n), tile.first + sent, 2 * slice + lane % 2,
                   reinterpret_cast<const Packet*>(outgoing)[lane]);
      }
      __syncwarp();
      if (exists) result.Store(row, column, sum);
    }
  }

  /// Lane l takes packet l % 4 of every eighth block, and ends with the sum of its value l / 4.
  __device__ static float SumOfParts(int n, const Packet* slice) {
    constexpr int kStride = kWarpSize / kSlicePackets;  // in blocks
    constexpr int kAtOnce = 8;
    const unsigned lane = Layout::lane();
    float sums[kPacketValues] = {};
    for (unsigned block = lane / kSlicePackets; block < gridDim.x; block += kAtOnce * kStride) {
      Packet parts[kAtOnce];
      AwaitPackets<kStride * kUnitPackets>(slice + (block * kUnitPackets + lane % kSlicePackets),
                                           (gridDim.x - block + kStride - 1) / kStride, n, parts);
#pragma unroll
      for (const Packet& part : parts) {
        const FourFloats fours[] = {Unpack({part.x, part.y}), Unpack({part.z, part.w})};
#pragma unroll
        for (int i = 0; i < kPacketValues; ++i) sums[i] += fours[i / 4][i % 4];
      }
    }
    // Two lanes trade halves of their sums, until each has only one.
#pragma unroll
    for (int half = kPacketValues / 2; half > 0; half /= 2) {
      const bool keeps_upper = (lane & half * kSlicePackets) != 0;
#pragma unroll
      for (int i = 0; i < half; ++i) {
        const float given = keeps_upper ? sums[i] : sums[half + i];
        sums[i] = (keeps_upper ? sums[half + i] : sums[i]) +
                  __shfl_xor_sync(kWholeWarp, given, half * kSlicePackets);
      }
    }
    return sums[0];
  }

  const LstmSequenceOp& op_;
  Memory& shared_;
  Exchange<Layout::kWidth / kPacketValues> sums_;
  OutOfCells out_of_cells_;
  IntoCells into_cells_;
};

}  // namespace doppio
