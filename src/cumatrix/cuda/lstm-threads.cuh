// What one thread of a persistent LSTM kernel does for one cell of one stream.
//
// A block has only eight warps and little to do between its waits, so a step takes as long as its
// chain of instructions. Hence the hardware's own tanh, and offsets of 32 bits.
#pragma once

#include <cmath>

#include "cumatrix/ops/lstm-sequence.h"

namespace doppio {

/// How far ahead a thread prefetches.
inline constexpr int kStepsAhead = 4;

struct FastMath {
  /// Good to 11 bits, which is more than the operands of mixed precision have.
  __device__ static float Tanh(float x) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
  }
  __device__ static float Sigmoid(float x) { return 0.5F + 0.5F * Tanh(0.5F * x); }
  /// Here "no limit" must be infinity, as Limits() makes it.
  __device__ static float Clip(float x, float limit) { return Within(x, limit); }
  static LstmClips Limits(LstmClips clips) {
    for (float* limit : {&clips.cell, &clips.gate_diff, &clips.cell_diff}) {
      if (*limit <= 0) *limit = INFINITY;
    }
    return clips;
  }
};

/// One cell's column of every matrix of a direction.
class CellColumn {
 public:
  __device__ CellColumn(const LstmMemory& of, int cell) : memory(of), cell_(cell) {}

  template <typename T>
  __device__ T& In(const BasicMatrixView<T>& matrix, unsigned row) const {
    return matrix.data()[row * matrix.stride() + cell_];
  }

  /// Calls body(gate, element) for the four gates.
  template <typename T, typename Body>
  __device__ void ForEachGate(const BasicMatrixView<T>& matrix, unsigned row,
                              const Body& body) const {
    T* element = &In(matrix, row);
#pragma unroll
    for (int gate = 0; gate < 4; ++gate, element += static_cast<unsigned>(memory.cells())) {
      body(gate, *element);
    }
  }

  __device__ Gates LoadGates(unsigned row) const {
    float values[4];
    ForEachGate(memory.gates, row, [&](int gate, float value) { values[gate] = value; });
    return {values[0], values[1], values[2], values[3]};
  }

  __device__ void PrefetchGates(unsigned row) const {
    ForEachGate(memory.gates, row, [](int, const float& value) { Prefetch(value); });
  }
  /// From memory to L2.
  __device__ static void Prefetch(const float& value) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(&value));
  }

  const LstmMemory& memory;

 private:
  unsigned cell_;
};

/// For each step: Load, then Compute, which gives what is sent to other cells, and then Store.
class ForwardThread {
 public:
  static constexpr int kSent = 1;

  /// What a thread keeps for each of its streams.
  struct Item {
    CellState state;
    int length;
  };

  __device__ ForwardThread(const LstmMemory& memory, int cell)
      : column_(memory, cell), bias_(memory.BiasAt(cell)), peepholes_(memory.PeepholesAt(cell)) {}

  __device__ Item Begin(int row, int length) const {
    return {.state = {.c = column_.In(column_.memory.c_before, row)}, .length = length};
  }
  __device__ void Prefetch(int row) const { column_.PrefetchGates(row); }
  __device__ void Load(Item& item, int row) const { item.state.gates = column_.LoadGates(row); }

  __device__ void Compute(Item& item, bool /*counts*/, int step, const Gates& recurrent,
                          const LstmClips& clips, Bf16 (&sent)[kSent]) const {
    item.state = CellForward<FastMath>(item.state.gates + bias_ + recurrent, item.state.c,
                                       peepholes_, clips, step < item.length);
    sent[0] = ToBf16(item.state.m);
  }

  __device__ void Store(const Item& item, int row, const Bf16 (&sent)[kSent]) const {
    const auto& [gates, c, m] = item.state;
    const float values[] = {gates.g, gates.i, gates.f, gates.o};
    const LstmMemory& memory = column_.memory;
    column_.ForEachGate(memory.gates, row, [&](int gate, float& to) { to = values[gate]; });
    column_.In(memory.c, row) = c;
    column_.In(memory.m, row) = m;
    column_.In(memory.m.rounded(), row) = sent[0];
  }

  __device__ void Finish(int /*stream*/, int /*cell*/) const {}

 private:
  CellColumn column_;
  Gates bias_;
  Peepholes peepholes_;
};

/// With kProjects, all of m's derivative comes from the product in the loop.
template <bool kProjects>
class BackwardThread {
 public:
  static constexpr int kSent = 4;

  using Item = CellTrace;

  __device__ BackwardThread(const LstmMemory& memory, int cell)
      : column_(memory, cell), peepholes_(memory.PeepholesAt(cell)) {}

  __device__ Item Begin(int row, int /*length*/) const {
    return {.c_before = column_.In(column_.memory.c, row)};
  }

  __device__ void Prefetch(int row) const {
    column_.PrefetchGates(row);
    CellColumn::Prefetch(column_.In(column_.memory.c_before, row));
    if (!kProjects) CellColumn::Prefetch(column_.In(column_.memory.m_diff, row));
  }

  __device__ void Load(Item& item, int row) const {
    item.gates = column_.LoadGates(row);
    item.c = item.c_before;
    item.c_before = column_.In(column_.memory.c_before, row);
    item.m_diff = kProjects ? 0 : column_.In(column_.memory.m_diff, row);
  }

  __device__ void Compute(Item& item, bool counts, int /*step*/, float recurrent,
                          const LstmClips& clips, Bf16 (&sent)[kSent]) {
    item.m_diff += recurrent;
    if (!counts) item.m_diff = 0;  // and so is all that it adds to the sums
    const auto [a, c_diff] = CellBackward<FastMath>(item, peepholes_, clips, sums_);
    item.c_diff_after = c_diff;
    sent[0] = ToBf16(a.g);
    sent[1] = ToBf16(a.i);
    sent[2] = ToBf16(a.f);
    sent[3] = ToBf16(a.o);
  }

  __device__ void Store(const Item& /*item*/, int row, const Bf16 (&sent)[kSent]) const {
    column_.ForEachGate(column_.memory.gates.rounded(), row,
                        [&](int gate, Bf16& to) { to = sent[gate]; });
  }

  /// The sums cover all of this thread's streams, of which `stream` is one.
  __device__ void Finish(int stream, int cell) const {
    column_.memory.AddSums(stream, cell, sums_);
  }

 private:
  CellColumn column_;
  Peepholes peepholes_;
  CellSums sums_{};
};

}  // namespace doppio
