// A block for each lattice, whose threads take the states of a level; then a warp for each frame.
#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/ops/lattice-loss.h"

namespace doppio {

void LatticePaths::RunCuda(CudaStream& stream) const { ForEachRow(stream, shape(), *this); }
void DiffLattice::RunCuda(CudaStream& stream) const { ForEachNarrowRow(stream, shape(), *this); }

}  // namespace doppio
