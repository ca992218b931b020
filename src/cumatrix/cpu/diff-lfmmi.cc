#include "cumatrix/ops/diff-lfmmi.h"

#include "cumatrix/cpu/loops.h"

namespace doppio {

void DiffLfMmi::RunCpu() const {
  ParallelFor(*this, denominator.y.rows(), Cost().flops, [](const DiffLfMmi& op, int r) {
    op.Row(CpuTeam(), r, op.denominator.scratch.posteriors.Row(r).data());
  });
}

}  // namespace doppio
