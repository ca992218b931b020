#include <curand_kernel.h>

#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/ops/dropout.h"

namespace doppio {
namespace {

// Philox gives four numbers at a time, so a thread takes four columns.
struct DropoutOfFour {
  Dropout op;

  __device__ void Element(int r, int group) const {
    const int first = 4 * group;
    curandStatePhilox4_32_10_t state;
    curand_init(op.key, op.Sequence(r), first, &state);
    const uint4 four = curand4(&state);
    const uint32_t random[] = {four.x, four.y, four.z, four.w};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (first + i < op.y.cols()) op.Apply(r, first + i, random[i]);
    }
  }
};

}  // namespace

void Dropout::RunCuda(CudaStream& stream) const {
  ForEachElement(stream, y.rows(), CeilDiv(y.cols(), 4), DropoutOfFour{*this});
}

}  // namespace doppio
