// All steps of an LSTM layer, in both directions, as one op. On a GPU it is one kernel, which keeps
// the recurrent weights in registers (cuda/lstm-sequence.cu).
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <variant>

#include "base/integers.h"
#include "cumatrix/gpu-limits.h"
#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/lstm-cell.h"
#include "cumatrix/ops/sequences.h"

namespace doppio {

/// A kernel that is compiled: each block owns `block_cells` of a layer of at most `width` cells.
struct LstmTiling {
  static constexpr int kThreads = 256;
  static constexpr int kUnitCells = 32;  // to which the backward pass sends at a time

  int block_cells;
  int width;

  /// Whether one block holds the whole layer.
  constexpr bool is_alone() const { return block_cells == width; }
  /// The streams for which a block has a thread for each cell.
  constexpr int slots() const { return kThreads / block_cells; }
  /// How many streams a block can take at a time. Each thread then has one or two.
  constexpr int most_tile_streams() const { return is_alone() ? slots() : 16; }
  /// An upper bound for both passes.
  constexpr int SharedBytes(int tile_streams) const {
    constexpr int kMostInRegisters = 32 * 512;  // block_cells x width; more spill over
    constexpr int kForSpilledWeights = 54 << 10;
    constexpr int kFixed = 24 << 10;
    const int for_streams = (tile_streams + 1) * (width / block_cells + 2) * 64;
    return (block_cells * width > kMostInRegisters ? kForSpilledWeights : 0) + for_streams + kFixed;
  }
};

/// The weights take block_cells * width / 128 of a thread's 255 registers, or some shared memory.
inline constexpr std::array<LstmTiling, 9> kLstmTilings = {{{64, 64},
                                                            {128, 128},
                                                            {32, 192},
                                                            {32, 256},
                                                            {32, 320},
                                                            {32, 512},
                                                            {32, 640},
                                                            {32, 800},
                                                            {16, 1024}}};

/// In one direction of a batch. The kernels index with 32 bits.
inline constexpr int64_t kLstmMostGates = int64_t{1} << 32;

/// How a batch is spread over a GPU. A group of blocks holds one copy of a direction's weights and
/// serves some of the streams; groups never meet.
struct LstmPlan {
  int tiling = 0;  // in kLstmTilings
  int group_blocks = 0;
  int group_streams = 0;
  int groups = 0;        // for each direction
  int tile_streams = 0;  // a group with more streams runs the sequence several times

  constexpr int group_tiles() const { return CeilDiv(group_streams, tile_streams); }
  constexpr int tiles() const { return groups * group_tiles(); }
  constexpr int tile_pairs() const { return CeilDiv(tile_streams, 2); }

  /// The memory through which the blocks of one direction pass their results to each other.
  size_t ExchangeBytes(bool is_backward) const;
};

/// A plan, or why the layer doesn't fit the card.
std::variant<LstmPlan, std::string> PlanLstm(const GpuLimits& limits, int cells, int directions,
                                             int streams);

struct LstmSequenceOp {
  struct Direction {
    LstmMemory memory;
    Factor recurrent;  // 4C x C, from m to the next step's gates; with a Projection, 4C x P
  };
  /// r = m * weights^T, which is then fed back in the place of m. The GPU's kernels take none.
  struct Projection {
    Factor weights;    // P x C
    MixedView r;       // rows x P
    MixedView r_diff;  // gains the recurrent part, and gives m_diff
  };

  std::array<Direction, 2> directions;
  int direction_count;
  Sequences sequences;
  LstmClips clips;
  LstmPlan plan;                  // these two for a GPU
  std::span<std::byte> exchange;  // all zero
  std::array<Projection, 2> projections;

  bool projects() const { return projections[0].weights.size() > 0; }
  /// Of one direction.
  int64_t weight_count() const {
    return directions[0].recurrent.size() + projections[0].weights.size();
  }
  DOPPIO_HOST_DEVICE int rows() const { return directions[0].memory.c.rows(); }
  DOPPIO_HOST_DEVICE int steps() const { return rows() / sequences.streams(); }

  void Check() const;
  /// `cell_bytes` are moved for each cell and row.
  OpCost CostWith(int cell_bytes) const;
};

/// As LstmCell for each step, adding the recurrent product for all but the first.
struct LstmSequence : LstmSequenceOp {
  std::string_view name() const { return "LstmSequence"; }
  OpCost Cost() const { return CostWith(/*cell_bytes=*/42); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// The same for DiffLstmCell. Of the gates' derivatives, only the rounded copy may be read
/// afterwards; of `sums`, only the sum of its rows.
struct DiffLstmSequence : LstmSequenceOp {
  std::string_view name() const { return "DiffLstmSequence"; }
  OpCost Cost() const { return CostWith(/*cell_bytes=*/32); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
