// All steps of a stack of one-directional LSTM layers, as one op. On a GPU the layers run at the
// same time, each a few steps behind the one that feeds it (cuda/lstm-wavefront.cu).
#pragma once

#include <optional>

#include "cumatrix/ops/lstm-sequence.h"

namespace doppio {

struct LstmWavefrontOp {
  static constexpr int kMostLayers = 4;
  /// What a cell passes to the next stage, for one row.
  static constexpr int kMessageBytes = 16;

  /// All have C cells, and any projection is folded into both matrices.
  struct Layer {
    LstmMemory memory;
    Factor recurrent;   // 4C x C
    Factor from_below;  // 4C x C, from the m of the layer below to the gates; not in the first
    LstmClips clips;
  };

  std::array<Layer, kMostLayers> layers;
  int layer_count;
  Sequences sequences;
  LstmPlan plan;                  // these two for a GPU
  std::span<std::byte> exchange;  // all zero

  /// The layers are the even stages, and the products between them the odd ones.
  DOPPIO_HOST_DEVICE int stages() const { return 2 * layer_count - 1; }
  DOPPIO_HOST_DEVICE const Factor& WeightsOf(int stage) const {
    return stage % 2 == 0 ? layers[stage / 2].recurrent : layers[stage / 2 + 1].from_below;
  }
  DOPPIO_HOST_DEVICE int cells() const { return layers[0].memory.cells(); }
  DOPPIO_HOST_DEVICE int rows() const { return layers[0].memory.c.rows(); }

  void Check() const;
  /// `cell_bytes` are moved for each cell and row.
  OpCost CostWith(int cell_bytes) const;
};

/// LstmSequence for each layer. Above the first, the input's product is part of the op. There the
/// gates need hold only the first step's recurrent product, and only if sequences.carries_state.
struct LstmWavefront : LstmWavefrontOp {
  std::string_view name() const { return "LstmWavefront"; }
  OpCost Cost() const { return CostWith(kLstmCellBytes); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// The same for DiffLstmSequence. Only the last layer's m_diff is given; the others' may change.
struct DiffLstmWavefront : LstmWavefrontOp {
  std::string_view name() const { return "DiffLstmWavefront"; }
  OpCost Cost() const { return CostWith(kDiffLstmCellBytes); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// Whether there is a wavefront kernel for this tiling.
constexpr bool SuitsWavefront(const LstmTiling& tiling) {
  return tiling.block_cells == 32 && !tiling.projects;
}

/// Nothing if the card has no room for all stages at once.
std::optional<LstmPlan> PlanWavefront(const GpuLimits& limits, int cells, int layers, int streams);

/// The size of an op's `exchange`.
size_t WavefrontExchangeBytes(const LstmPlan& plan, int cells, int layers, int rows,
                              bool is_backward);

}  // namespace doppio
