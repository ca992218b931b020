// The reference for the persistent kernels: a product and the cells for each step.
#include "cumatrix/ops/lstm-sequence.h"

#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/lstm-step.h"

namespace doppio {

void LstmSequence::RunCpu() const {
  const int streams = sequences.streams();
  for (const auto& [memory, recurrent] : std::span(directions).first(direction_count)) {
    for (int n = 0; n < steps(); ++n) {
      const int step = memory.Step(n, steps());
      if (n > 0) {
        AddMatMat{.a = memory.m.RowRange(memory.Step(n - 1, steps()) * streams, streams),
                  .b = Transposed(recurrent),
                  .beta = 1,
                  .c = memory.gates.RowRange(step * streams, streams)}
            .RunCpu();
      }
      LstmCell{{memory, sequences, clips, step}}.RunCpu();
    }
  }
}

void DiffLstmSequence::RunCpu() const {
  const int streams = sequences.streams();
  for (const auto& [memory, recurrent] : std::span(directions).first(direction_count)) {
    for (int n = steps() - 1; n >= 0; --n) {
      const int step = memory.Step(n, steps());
      if (n + 1 < steps()) {
        AddMatMat{.a = memory.gates.RowRange(memory.Step(n + 1, steps()) * streams, streams),
                  .b = recurrent,
                  .beta = 1,
                  .c = memory.m_diff.RowRange(step * streams, streams)}
            .RunCpu();
      }
      DiffLstmCell{{memory, sequences, clips, step}}.RunCpu();
    }
  }
}

}  // namespace doppio
