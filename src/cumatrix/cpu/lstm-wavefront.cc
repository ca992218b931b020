// The reference for a GPU's wavefront: one layer after the other.
#include "cumatrix/ops/lstm-wavefront.h"

namespace doppio {
namespace {

LstmSequenceOp OneLayer(const LstmWavefrontOp& op, int i) {
  const LstmWavefrontOp::Layer& layer = op.layers[i];
  return {.directions = {{{layer.memory, layer.recurrent}}},
          .direction_count = 1,
          .sequences = op.sequences,
          .clips = layer.clips};
}

}  // namespace

void LstmWavefront::RunCpu() const {
  LstmSequence{OneLayer(*this, 0)}.RunCpu();
  for (int i = 1; i < layer_count; ++i) {
    const auto add_input = [&](int first, int count, float beta) {
      if (count == 0) return;
      AddMatMat{.a = layers[i - 1].memory.m.RowRange(first, count),
                .b = Transposed(layers[i].from_below),
                .beta = beta,
                .c = layers[i].memory.gates.values().RowRange(first, count)}
          .RunCpu();
    };
    add_input(0, sequences.streams(), sequences.carries_state ? 1 : 0);
    add_input(sequences.streams(), rows() - sequences.streams(), 0);
    LstmSequence{OneLayer(*this, i)}.RunCpu();
  }
}

void DiffLstmWavefront::RunCpu() const {
  for (int i = layer_count - 1; i > 0; --i) {
    DiffLstmSequence{OneLayer(*this, i)}.RunCpu();
    AddMatMat{
        .a = layers[i].memory.gates, .b = layers[i].from_below, .c = layers[i - 1].memory.m_diff}
        .RunCpu();
  }
  DiffLstmSequence{OneLayer(*this, 0)}.RunCpu();
}

}  // namespace doppio
