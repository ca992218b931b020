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

void Boost::RunCuda(CudaStream& stream) const { ForEachElement(stream, shape(), *this); }

}  // namespace doppio
