// The numerator's ops are small, and run beside the denominator on the multiprocessors that it
// leaves.
#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/ops/numerator.h"

namespace doppio {

void NumeratorPaths::RunCuda(CudaStream& stream) const {
  if (beta.cols() <= kWarpSize) return ForEachNarrowRow(stream, shape(), *this);
  ForEachRow(stream, shape(), *this);
}

void NumeratorPosteriors::RunCuda(CudaStream& stream) const {
  ForEachElement(stream, shape(), *this);
}

void DiffLfMmi::RunCuda(CudaStream& stream) const {
  // Small blocks, so that many rows are on their way together.
  constexpr int kThreads = 128;
  stream.Launch(RowKernel<DiffLfMmi>,
                LaunchShape{.grid = y.rows(), .block = kThreads, .start = Start::kEarly}, *this);
}

}  // namespace doppio
