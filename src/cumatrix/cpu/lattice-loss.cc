#include "cumatrix/ops/lattice-loss.h"

#include "cumatrix/cpu/loops.h"

namespace doppio {

void LatticePaths::RunCpu() const { ForEachRow(shape(), *this); }
void DiffLattice::RunCpu() const { ForEachRow(shape(), *this); }

}  // namespace doppio
