// LF-MMI in its plain form: a block runs all frames of a stream in one launch.
#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/ops/numerator.h"

namespace doppio {

void DenominatorPosteriors::RunCuda(CudaStream& stream) const {
  Require(flows.rows() == y.rows() && flows.cols() == shape().cols() &&
              work.rows() == shape().rows() && work.cols() == graph.arcs_out.rows() + flows.cols(),
          "flows and work don't fit the graph and the batch");
  ForEachRow(stream, shape(), *this);
}

void NumeratorPaths::RunCuda(CudaStream& stream) const { ForEachRow(stream, shape(), *this); }

void DiffLfMmi::RunCuda(CudaStream& stream) const { ForEachRow(stream, y, *this); }

}  // namespace doppio
