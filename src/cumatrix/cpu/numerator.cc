#include "cumatrix/ops/numerator.h"

#include "cumatrix/cpu/loops.h"

namespace doppio {

void NumeratorPaths::RunCpu() const {
  ParallelFor(*this, shape().rows(), Cost().flops,
              [](const NumeratorPaths& op, int job) { op.Row(CpuTeam(), job); });
}

void NumeratorPosteriors::RunCpu() const {
  ParallelFor(*this, y.rows(), Cost().flops,
              [](const NumeratorPosteriors& op, int r) { op.Element(0, r); });
}

void Boost::RunCpu() const {
  for (int r = 0; r < y.rows(); ++r) Element(0, r);
}

}  // namespace doppio
