// All steps of an LSTM layer, in both directions, as one op. On a GPU it is one kernel, which keeps
// the recurrent weights in registers (cuda/lstm-sequence.cu).
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/lstm-cell.h"
#include "cumatrix/ops/lstm-plan.h"
#include "cumatrix/ops/sequences.h"

namespace doppio {

/// What the forward and the backward pass read and write for each cell and row.
inline constexpr int kLstmCellBytes = 42;
inline constexpr int kDiffLstmCellBytes = 32;

struct LstmSequenceOp {
  struct Direction {
    LstmMemory memory;
    Factor recurrent;  // 4C x C, from m to the next step's gates; with a Projection, 4C x P
  };
  /// r = m * weights^T, which is then fed back in the place of m.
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
  DOPPIO_HOST_DEVICE const Factor& WeightsOf(int d) const { return directions[d].recurrent; }
  DOPPIO_HOST_DEVICE int rows() const { return directions[0].memory.c.rows(); }
  DOPPIO_HOST_DEVICE int steps() const { return rows() / sequences.streams(); }

  void Check() const;
  /// `cell_bytes` are moved for each cell and row.
  OpCost CostWith(int cell_bytes) const;
};

/// As LstmCell for each step, adding the recurrent product for all but the first.
struct LstmSequence : LstmSequenceOp {
  std::string_view name() const { return "LstmSequence"; }
  OpCost Cost() const { return CostWith(kLstmCellBytes); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// The same for DiffLstmCell. Of the gates' derivatives, only the rounded copy may be read
/// afterwards; of `sums`, only the sum of its rows.
struct DiffLstmSequence : LstmSequenceOp {
  std::string_view name() const { return "DiffLstmSequence"; }
  OpCost Cost() const { return CostWith(kDiffLstmCellBytes); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
