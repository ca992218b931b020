// The ops of an LSTM that runs step by step, with a product between two steps.
#pragma once

#include "cumatrix/ops/lstm-cell.h"
#include "cumatrix/ops/sequences.h"

namespace doppio {

/// One direction's cells at one step, for all streams.
struct LstmStepOp {
  LstmMemory memory;
  Sequences sequences;
  LstmClips clips;
  int step;

  void Check() const { memory.Check(sequences.streams()); }
  ConstMatrixView shape() const { return memory.c.RowRange(0, sequences.streams()); }
};

/// The gates must hold the input's and the recurrent product.
struct LstmCell : LstmStepOp {
  std::string_view name() const { return kLstmCellRow; }
  OpCost Cost() const { return {.flops = 35 * shape().size(), .bytes = 11 * shape().bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int stream, int cell) const {
    const int row = step * sequences.streams() + stream;
    const bool is_real = step < sequences.Length(stream, memory.c.rows());
    memory.StoreState(row, cell,
                      CellForward<Fp32Math>(memory.GatesAt(row, cell) + memory.BiasAt(cell),
                                            memory.c_before(row, cell), memory.PeepholesAt(cell),
                                            clips, is_real));
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// m_diff must include the recurrent product. Turns the gates into their derivatives.
struct DiffLstmCell : LstmStepOp {
  std::string_view name() const { return "DiffLstmCell"; }
  OpCost Cost() const { return {.flops = 45 * shape().size(), .bytes = 27 * shape().bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int stream, int cell) const {
    const int row = step * sequences.streams() + stream;
    CellSums sums{};
    const CellDiffs diffs = CellBackward<Fp32Math>(memory.TraceAt(row, stream, cell),
                                                   memory.PeepholesAt(cell), clips, sums);
    memory.ForEachGate(diffs.a, cell,
                       [&](int column, float value) { memory.gates.Store(row, column, value); });
    memory.c_diff(stream, cell) = diffs.c_before;
    memory.AddSums(stream, cell, sums);
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// Starts a batch: [c, r] = `saved` for a stream that continues, and 0 for the others.
struct LstmStart {
  ConstMatrixView saved;  // streams x (c's and r's columns), or empty if none continues
  Sequences sequences;
  MatrixView c;
  MixedView r;

  std::string_view name() const { return "LstmStart"; }
  void Check() const {
    if (!saved.empty()) RequireSameShape("saved", saved, "c and r", shape());
  }
  ConstMatrixView shape() const { return {nullptr, c.rows(), c.cols() + r.cols(), 0}; }
  OpCost Cost() const { return {.bytes = saved.bytes() + c.bytes() + r.stored_bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int stream, int column) const {
    const bool continues = !saved.empty() && sequences.pieces[stream].continues != 0;
    const float value = continues ? saved(stream, column) : 0;
    if (column < c.cols()) {
      c(stream, column) = value;
    } else {
      r.Store(stream, column - c.cols(), value);
    }
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
