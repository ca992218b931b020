// One LSTM cell at one step, forwards and backwards. Every path on every device runs this code.
//
//   g = tanh(a_g)   i = sigmoid(a_i + p_i c')   f = sigmoid(a_f + p_f c')
//   c = clip(g i + f c')   o = sigmoid(a_o + p_o c)   m = o tanh(c)
//
// c' is the state at the step before. Clips are Kaldi's; a limit of 0 means none.
#pragma once

#include "cumatrix/ops/op.h"
#include "cumatrix/scalar-math.h"

namespace doppio {

/// In the order of their blocks in Kaldi's matrices.
struct Gates {
  float g, i, f, o;

  DOPPIO_HOST_DEVICE Gates operator+(const Gates& x) const {
    return {g + x.g, i + x.i, f + x.f, o + x.o};
  }
};

struct Peepholes {
  float i, f, o;
};

struct LstmClips {
  float cell = 50;
  float gate_diff = 1;
  float cell_diff = 0;
};

/// A cell's share of the gradients of its bias and peepholes.
struct CellSums {
  Gates bias;
  Peepholes peepholes;
};

struct Fp32Math {
  DOPPIO_HOST_DEVICE static float Sigmoid(float x) { return Logistic(x); }
  DOPPIO_HOST_DEVICE static float Tanh(float x) { return HyperbolicTangent(x); }
  DOPPIO_HOST_DEVICE static float Clip(float x, float limit) { return doppio::Clip(x, limit); }
};

/// What a step leaves for the backward pass. All of it is 0 in padding.
struct CellState {
  Gates gates;
  float c;
  float m;
};

/// `a` is the sum of the input's product, the recurrent product and the bias.
template <typename Math>
DOPPIO_HOST_DEVICE CellState CellForward(const Gates& a, float c_before, const Peepholes& p,
                                         const LstmClips& clips, bool is_real) {
  const float g = Math::Tanh(a.g);
  const float i = Math::Sigmoid(a.i + p.i * c_before);
  const float f = Math::Sigmoid(a.f + p.f * c_before);
  const float c = Math::Clip(g * i + f * c_before, clips.cell);
  const float o = Math::Sigmoid(a.o + p.o * c);
  const float m = o * Math::Tanh(c);
  const auto masked = [&](float x) { return is_real ? x : 0; };
  return {{masked(g), masked(i), masked(f), masked(o)}, masked(c), masked(m)};
}

/// What the backward pass reads for one cell.
struct CellTrace {
  Gates gates;
  float c;
  float c_before;
  float m_diff;
  float c_diff_after;  // what the step after this one passed back
};

struct CellDiffs {
  Gates a;
  float c_before;
};

/// Padding needs no mask here: with all gates at 0, so are all derivatives. As in Kaldi, they pass
/// through a clipped cell.
template <typename Math>
DOPPIO_HOST_DEVICE CellDiffs CellBackward(const CellTrace& x, const Peepholes& p,
                                          const LstmClips& clips, CellSums& sums) {
  const auto [g, i, f, o] = x.gates;
  const float h = Math::Tanh(x.c);
  const float o_diff = x.m_diff * h * o * (1 - o);
  const float c_diff =
      Math::Clip(x.m_diff * o * (1 - h * h) + x.c_diff_after + p.o * o_diff, clips.cell_diff);
  const Gates a = {Math::Clip(c_diff * i * (1 - g * g), clips.gate_diff),
                   Math::Clip(c_diff * g * i * (1 - i), clips.gate_diff),
                   Math::Clip(c_diff * x.c_before * f * (1 - f), clips.gate_diff),
                   Math::Clip(o_diff, clips.gate_diff)};
  sums.bias = sums.bias + a;
  sums.peepholes.i += a.i * x.c_before;
  sums.peepholes.f += a.f * x.c_before;
  sums.peepholes.o += a.o * x.c;
  return {a, c_diff * f + p.i * a.i + p.f * a.f};
}

/// The memory of one direction of a layer of C cells, for a batch of S streams. Its functions take
/// the row of a step and stream, or a stream, and a cell.
struct LstmMemory {
  bool is_reverse;
  ConstVectorView bias;        // 4C
  ConstVectorView peephole_i;  // C each, or all empty
  ConstVectorView peephole_f;
  ConstVectorView peephole_o;

  MixedView gates;           // rows x 4C: first the products, then the gates, last their diffs
  MatrixView c;              // rows x C
  ConstMatrixView c_before;  // the same, moved by a step
  MixedView m;               // rows x C
  MatrixView m_diff;         // rows x C
  MatrixView c_diff;         // S x C, from one step to the one before
  MatrixView sums;           // S x 7C: a CellSums for each

  DOPPIO_HOST_DEVICE int cells() const { return c.cols(); }
  /// The step that comes n-th in this direction.
  DOPPIO_HOST_DEVICE int Step(int n, int steps) const { return is_reverse ? steps - 1 - n : n; }

  DOPPIO_HOST_DEVICE Gates GatesAt(const float* row, int cell) const {
    return {row[cell], row[cells() + cell], row[2 * cells() + cell], row[3 * cells() + cell]};
  }
  DOPPIO_HOST_DEVICE Gates GatesAt(int row, int cell) const {
    return GatesAt(&gates(row, 0), cell);
  }
  DOPPIO_HOST_DEVICE Gates BiasAt(int cell) const { return GatesAt(bias.data(), cell); }
  DOPPIO_HOST_DEVICE Peepholes PeepholesAt(int cell) const {
    if (peephole_i.empty()) return {};
    return {peephole_i[cell], peephole_f[cell], peephole_o[cell]};
  }
  DOPPIO_HOST_DEVICE CellTrace TraceAt(int row, int stream, int cell) const {
    return {GatesAt(row, cell), c(row, cell), c_before(row, cell), m_diff(row, cell),
            c_diff(stream, cell)};
  }

  /// Calls store(column, value) for each gate.
  template <typename Store>
  DOPPIO_HOST_DEVICE void ForEachGate(const Gates& values, int cell, const Store& store) const {
    store(cell, values.g);
    store(cells() + cell, values.i);
    store(2 * cells() + cell, values.f);
    store(3 * cells() + cell, values.o);
  }
  DOPPIO_HOST_DEVICE void StoreState(int row, int cell, const CellState& state) const {
    ForEachGate(state.gates, cell, [&](int column, float value) { gates(row, column) = value; });
    c(row, cell) = state.c;
    m.Store(row, cell, state.m);
  }
  DOPPIO_HOST_DEVICE void AddSums(int stream, int cell, const CellSums& more) const {
    ForEachGate(more.bias, cell, [&](int column, float value) { sums(stream, column) += value; });
    sums(stream, 4 * cells() + cell) += more.peepholes.i;
    sums(stream, 5 * cells() + cell) += more.peepholes.f;
    sums(stream, 6 * cells() + cell) += more.peepholes.o;
  }

  void Check(int streams) const {
    Require(gates.cols() == 4 * cells() && gates.rows() == c.rows() && c.rows() % streams == 0,
            "gates is {} x {}, which doesn't suit {} rows of {} cells in {} streams", gates.rows(),
            gates.cols(), c.rows(), cells(), streams);
    RequireOnePerColumn("bias", bias.size(), "gates", gates);
    RequireSameShape("c", c, "c_before", c_before);
    RequireSameShape("c", c, "m", m);
  }
};

}  // namespace doppio
