// How the persistent LSTM kernels (cuda/lstm-sequence.cu) spread a layer and its batch over a GPU.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>

#include "base/integers.h"
#include "cumatrix/gpu-limits.h"

namespace doppio {

/// A kernel that is compiled. Each block owns `block_cells` of a layer that feeds at most `width`
/// values back: its cells' outputs, or if the kernel `projects`, their projection.
struct LstmTiling {
  static constexpr int kThreads = 256;
  static constexpr int kUnit = 32;  // fed-back values, for which a warp multiplies at a time
  /// Of the weights. Scattering needs more of the registers for its sums.
  static constexpr int kGatherRegisterBytes = 160 << 10;
  static constexpr int kScatterRegisterBytes = 128 << 10;

  int block_cells;
  int width;
  bool projects = false;

  /// Whether one block holds the whole layer.
  constexpr bool is_alone() const { return block_cells == width; }
  /// The streams for which a block has a thread for each cell.
  constexpr int slots() const { return kThreads / block_cells; }
  /// How many streams a block can take at a time. Each thread then has one or two.
  constexpr int most_tile_streams() const { return is_alone() ? slots() : 16; }

  /// A block's share of the two matrices, in bfloat16.
  constexpr int recurrent_bytes() const { return 4 * block_cells * width * 2; }
  constexpr int projection_bytes() const { return projects ? block_cells * width * 2 : 0; }
  /// An upper bound for both passes.
  constexpr int SharedBytes(int tile_streams) const {
    constexpr int kForSums = 20 << 10;
    constexpr int kForGates = 5 << 10;
    const int gather = std::max(recurrent_bytes() - kGatherRegisterBytes, 0) + kForSums;
    const int scatter = std::max(recurrent_bytes() - kScatterRegisterBytes, 0) + kForGates;
    return (projects ? scatter + kForSums + projection_bytes() : std::max(gather, scatter)) +
           RoundUp(tile_streams, 2) * (width + 64) * 2;
  }
};

inline constexpr std::array<LstmTiling, 16> kLstmTilings = {{{64, 64},
                                                             {128, 128},
                                                             {32, 192},
                                                             {32, 256},
                                                             {32, 320},
                                                             {32, 512},
                                                             {32, 640},
                                                             {32, 800},
                                                             {32, 1024},
                                                             {16, 1024},
                                                             {16, 1536},
                                                             {16, 2048},
                                                             {32, 256, true},
                                                             {32, 512, true},
                                                             {32, 640, true},
                                                             {32, 768, true}}};

/// In one direction of a batch. The kernels index with 32 bits.
inline constexpr int64_t kLstmMostGates = int64_t{1} << 32;

struct LstmSize {
  int cells;
  int projected;  // the size of the projection, or 0
  int directions;
  int streams;
};

/// A group of blocks holds one copy of a direction's weights and serves some of the streams; groups
/// never meet.
struct LstmPlan {
  int tiling = 0;  // in kLstmTilings
  int group_blocks = 0;
  int group_streams = 0;
  int groups = 0;        // for each direction
  int tile_streams = 0;  // a group with more streams runs the sequence several times
  int launches = 1;      // 2 if the directions take turns

  constexpr int group_tiles() const { return CeilDiv(group_streams, tile_streams); }
  constexpr int tiles() const { return groups * group_tiles(); }
  constexpr int tile_pairs() const { return CeilDiv(tile_streams, 2); }

  /// The memory through which the blocks of one direction pass their results to each other.
  size_t ExchangeBytes(bool is_backward) const;
  /// Roughly, for one step of the whole batch. It serves to compare plans.
  double Microseconds() const;
};

using LstmPlanOrReason = std::variant<LstmPlan, std::string>;

/// The fastest plan, or why the layer should run step by step. Unless the plan's tiling projects,
/// any projection must be folded.
LstmPlanOrReason PlanLstm(const GpuLimits& limits, const LstmSize& size);
/// The same with this one of kLstmTilings, which must be wide enough.
LstmPlanOrReason PlanLstm(const GpuLimits& limits, const LstmSize& size, int tiling);

/// The plan for the backward pass. It has fewer groups where that makes a step hardly longer, and
/// so leaves multiprocessors to the gradients of the layer above.
LstmPlan PlanBackward(const GpuLimits& limits, LstmPlan forward, int streams);

}  // namespace doppio
